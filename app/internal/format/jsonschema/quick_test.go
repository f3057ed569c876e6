package jsonschema

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/app/internal/format/json"
	"sluice/app/internal/format/schema"
	"sluice/app/internal/record"
)

// grow picks a form, and puts another in place of each @ in it. The first few forms hold none.
func grow(random *rand.Rand, forms []string, leaves, depth int) string {
	if depth == 0 {
		return forms[random.IntN(leaves)]
	}
	parts := strings.Split(forms[random.IntN(len(forms))], "@")
	for i := 1; i < len(parts); i++ {
		parts[i] = grow(random, forms, leaves, depth-1) + parts[i]
	}
	return strings.Join(parts, "")
}

func TestARulePassesOnlyWhatTheValidatorDoes(t *testing.T) {
	schemas := []string{
		`true`, `false`, `{"type":"integer"}`, `{"type":"number"}`, `{"type":["null","string"]}`, `{"minimum":2}`, `{"enum":["a",1]}`, `{"$ref":"#"}`,
		`{"anyOf":[@,@]}`, `{"oneOf":[@,@]}`, `{"allOf":[@,@]}`, `{"oneOf":[{"type":"null"},@],"anyOf":[@]}`, `{"not":@}`, `{"items":@}`,
		`{"type":"array","items":@,"anyOf":[@]}`, `{"properties":{"a":@},"additionalProperties":@}`, `{"required":["b","a"],"allOf":[@]}`,
		`{"type":"object","properties":{"a":@,"b":@},"additionalProperties":false}`, `{"patternProperties":{"a":@}}`,
	}
	values := []string{`null`, `true`, `1`, `2.0`, `2.5`, `1e1`, `"a"`, `[]`, `{}`, `[@,@]`, `{"a":@}`, `{"a":@,"b":@}`, `{"b":@,"c":@}`}
	random, valid, passed := rand.New(rand.NewPCG(5, 6)), 0, 0
	for round := range 400 {
		draft := []string{"http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"}[round%2]
		text := fmt.Sprintf(`{"$schema":%q,"allOf":[%s]}`, draft, grow(random, schemas, 8, 3))
		s, err := parse(&schema.Source{Text: text})
		require.NoError(t, err, text)
		for range 40 {
			value := grow(random, values, 9, 2)
			v, err := json.Parse([]byte(value))
			require.NoError(t, err)
			plain, err := toAny(&v)
			require.NoError(t, err)
			if err = s.(*parsed).validator.Validate(plain); err == nil {
				valid++
			}
			if s.(*parsed).rule.passes(&v, 0, new(bool)) {
				require.NoError(t, err, "%s passes %s", text, value)
				passed++
			}
		}
	}
	require.Greater(t, passed, valid*2/3)
}

// A rule that went on to the second choice at each level would take 2^100 steps.
func TestADoubtfulValueDeepInChoicesGoesStraightToTheValidator(t *testing.T) {
	const choice = `{"properties":{"c":{"$ref":"#"},"n":{"type":"integer"}},"required":[%q]}`
	s, err := parse(&schema.Source{Text: fmt.Sprintf(`{"anyOf":[`+choice+`,`+choice+`]}`, "a", "b")})
	require.NoError(t, err)
	for _, number := range []string{"1e1", "2.0"} {
		value := strings.Repeat(`{"a":1,"c":`, 100) + `{"a":1,"n":` + number + strings.Repeat("}", 101)
		_, err = s.Decode([]byte(value), new(record.Memory))
		require.NoError(t, err)
	}
}
