package web

import (
	"flag"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/replica"
	"sluice/test/stack"
)

const token = "the-token-of-the-dashboard-test"

var screenshot = flag.Bool("screenshot", false, "rewrite docs/dashboard.png")

func TestDashboard(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start(replica.Options{Mode: replica.Embedded, Env: []string{"SLUICE_TOKEN=" + token}},
		s.streamPipeline("orders")+s.streamPipeline("payments", "deadLetter: {topic: "+s.topic("errors")+"}")+s.httpPipeline("webhooks"))
	b := openBrowser(s.Ctx, t)
	require.NoError(t, s.WaitReady(s.Ctx))
	b.prefer("light")
	b.do(chromedp.Navigate(strings.Replace(s.URL, "//", "//operator:"+token+"@", 1) + "/ui"))
	b.sees("#pipelines", "orders RabbitMQ → Pub/sub running exactly-once .* payments .* webhooks HTTP → Pub/sub running at-least-once")
	if *screenshot {
		s.photograph(b)
		return
	}
	s.publish("payments", poison, nil)
	s.checkPauseAndResume(b)
	s.publish("orders", poison, nil)
	s.checkTail(b)
	s.checkRateOfAnotherReplica(b)

	b.click("a.brand")
	b.sees(".alert", "orders: partition .* is stopped bad record at offset 3")
	b.click(`aside a[href="#pipeline=payments"]`)
	b.click(`.tabs a[href$="payments&tab=errors"]`)
	b.sees("#errors .record", "max.message.bytes")

	const background = "getComputedStyle(document.documentElement).backgroundColor"
	light := b.evaluate(t, background)
	b.prefer("dark")
	require.NotEqual(t, light, b.evaluate(t, background))
	b.click(`[data-action="theme"]`)
	require.Equal(t, light, b.evaluate(t, background))

	require.Equal(t, s.URL, b.evaluate(t, `[...new Set(performance.getEntriesByType("resource").map((e) => new URL(e.name).origin))]`))
	require.Empty(t, b.complaints())
	require.Contains(t, b.evaluate(t, `(() => { try { document.body.innerHTML = "<b>" } catch (e) { return e } })()`), "TrustedHTML", "the policy is in force")
	s.App.Kill()
	b.sees(".alert", "sluice does not answer")
}

func (s *site) checkPauseAndResume(b *browser) {
	b.click(`[aria-label="Pause orders"]`)
	b.click(`a.name[href="#pipeline=orders"]`)
	b.sees("#partitions", "paused")
	for range 3 {
		s.publish("orders", "{}", nil)
	}
	b.sees(".chart.lag .reading", "^3 waiting$")
	require.Zero(s.T, s.metrics(s.T).sum("sluice_records_total", `pipeline="orders"`))
	b.click(`[aria-label="Resume orders"]`)
	b.sees("#partitions tbody", `running \S+:\d+ \w+ 3 0 `)
	require.Regexp(s.T, `L\d+ \d{1,3}(L|$)`, b.evaluate(s.T, `document.querySelector(".chart.rate .line").getAttribute("d")`), "the line has left the floor")
}

func (s *site) checkTail(b *browser) {
	b.click(`aside a[href="#pipeline=webhooks"]`)
	b.click(`.tabs a[href$="webhooks&tab=tail"]`)
	b.sees("#tail .toolbar span", `\S`) // The notice shows that the tail has begun.
	const markup = `<img src=x onerror="document.title='ran'"><b>bold</b>`
	status, answer := s.post("webhooks", "<i>1</i>", markup+"\u202e\x1b", "content-type", "text/html", "authorization", "Bearer "+token)
	require.Equal(s.T, http.StatusAccepted, status, answer)
	b.click(".record summary")
	b.sees(".record[open]", "ce-id <i>1</i> .*"+regexp.QuoteMeta(markup+`\u202e\u001b`))
	require.Equal(s.T, "0", b.evaluate(s.T, `document.querySelectorAll(".record :is(img, b, i)").length`))
}

// checkRateOfAnotherReplica gives the page's module a steady 100 records a second, as they are shared.
func (s *site) checkRateOfAnotherReplica(b *browser) {
	b.evaluate(s.T, `import("./history.js").then(({ History }) => {
		const history = new History();
		for (let second = 0; second < 30; second++) {
			const pipeline = { name: "p", records: 100 * (second - second % 5), bytes: 0, partitions: [{ owner: "there" }] };
			history.add({ replica: "here", pipelines: [pipeline] }, 1000 * second);
		}
		window.rates = new Set(history.of("p").slice(10).map(({ rate }) => rate));
	})`)
	harness.Eventually(s.T, func(t *assert.CollectT) {
		require.Equal(t, "100", b.evaluate(t, "[...window.rates ?? []]"))
	})
}

// photograph shows the overview after some traffic, and while a pipeline is paused.
func (s *site) photograph(b *browser) {
	b.do(chromedp.EmulateViewport(1360, 730, chromedp.EmulateScale(1.5)))
	const steps = 450
	pace := time.NewTicker(100 * time.Millisecond)
	defer pace.Stop()
	for step := range steps {
		<-pace.C
		for n := range 120 + int(50*math.Sin(float64(step)/35)) {
			s.publish([]string{"orders", "orders", "orders", "payments"}[n%4], fmt.Sprintf(`{"order":%d,"customer":"c-%d","cents":%d,"paid":true}`, step, n, step*n), nil)
		}
		for range 4 {
			go s.post("webhooks", fmt.Sprint(step), `{"event":"shipped"}`, "authorization", "Bearer "+token)
		}
		if verb := map[int]string{steps / 5: "Pause", steps / 2: "Resume", steps * 4 / 5: "Pause"}[step]; verb != "" {
			b.evaluate(s.T, `document.querySelector('[aria-label="`+verb+` payments"]').click()`)
		}
	}
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	require.NoError(s.T, err)
	root, err := stack.Root()
	require.NoError(s.T, err)
	require.NoError(s.T, os.WriteFile(filepath.Join(root, "docs", "dashboard.png"), picture, 0o600))
}
