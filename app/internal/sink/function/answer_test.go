package function

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/app/internal/config"
	"sluice/app/internal/sink/function/target"
)

func TestWhichBodiesAreEffects(t *testing.T) {
	const event = `{"specversion": "1.0", "id": "1", "source": "/s", "type": "t"}`
	for _, c := range []struct {
		answer          target.Answer
		webhook, output string
	}{
		{target.Answer{Body: []byte("OK")}, "nothing", "nothing"},
		{target.Answer{Body: []byte(`{"ok": true, "reply": "pong"}`)}, "nothing", "refused"},
		{target.Answer{Body: []byte(`{"state": "fine"}`)}, "nothing", "effects"},
		{target.Answer{Body: []byte("\ufeff\r\n" + `{"Send": [{"Type": "t"}]}`)}, "effects", "effects"},
		{target.Answer{Body: []byte(`{"send": [{"type": "t", "dta": 1}]}`)}, "refused", "refused"},
		{target.Answer{Body: []byte(`{"send": [{"type": "\xff`)}, "nothing", "refused"},
		{target.Answer{Body: []byte(`{"send": [`), TooLarge: true}, "nothing", "refused"},
		{target.Answer{Body: []byte(event)}, "nothing", "event"},
		{target.Answer{Body: []byte(event), Status: http.StatusAccepted}, "nothing", "nothing"},
		{target.Answer{Body: []byte(`{"specversion": "1.0"}`)}, "nothing", "refused"},
		{target.Answer{Header: http.Header{"Ce-Id": {"1"}}}, "nothing", "refused"},
	} {
		for output, want := range map[*config.FunctionOutput]string{nil: c.webhook, {}: c.output} {
			got := "effects"
			switch document, err := (&Function{settings: &config.Function{Output: output}}).read(&c.answer); {
			case err != nil:
				got = "refused"
			case document == nil:
				got = "nothing"
			case document.Event != nil:
				got = "event"
			}
			assert.Equal(t, want, got, "%s with output %v", c.answer.Body, output)
		}
	}
}

func TestABatchIsAnsweredForEachEventOrNotAtAll(t *testing.T) {
	f := &Function{settings: &config.Function{Output: new(config.FunctionOutput)}}
	for body, want := range map[string]int{"": 0, "OK": 0, "[]": 0, "[null, {}]": 2, "[{}]": -1, `{"send": []}`: -1, "[{}, {": -1} {
		items, err := f.splitBatch(&target.Answer{Body: []byte(body)}, 2)
		assert.Equal(t, want < 0, err != nil, body)
		assert.Len(t, items, max(want, 0), body)
	}
}
