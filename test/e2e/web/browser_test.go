package web

import (
	"context"
	"fmt"
	"os/exec"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
	"sluice/test/stack"
)

// browser is one tab of Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context

	mu sync.Mutex
	// console gets exceptions, failed requests and breaches of the content security policy.
	console []string
}

func openBrowser(ctx context.Context, t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "install Debian's package chromium")
	// chromedp adds --no-sandbox only for root.
	ctx, end := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(stack.Patience))...)
	t.Cleanup(end)
	b := &browser{t: t}
	b.ctx, end = chromedp.NewContext(ctx)
	t.Cleanup(end)
	b.do(chromedp.EmulateViewport(1360, 850))
	messages := chromedp.Console(b.ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.console = append(b.console, message.String())
			b.mu.Unlock()
		}
	}()
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *browser) evaluate(t require.TestingT, expression string) string {
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	require.NoError(t, err)
	return result
}

// sees waits until the text of some elements matches a pattern.
func (b *browser) sees(selector, pattern string) {
	b.t.Helper()
	harness.Eventually(b.t, func(t *assert.CollectT) {
		require.Regexp(t, pattern, b.evaluate(t, fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText).join(" ").replace(/\s+/g, " ")`, selector)))
	})
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) prefer(scheme string) {
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	require.NoError(b.t, err)
}

func (b *browser) complaints() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.console
}
