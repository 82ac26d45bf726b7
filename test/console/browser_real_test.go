//go:build real

package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/candor-batch/candor/test/rig"
)

// browser is one tab of a Chromium. Any error in its console, which is also where it
// reports a violation of the CSP, fails the test.
type browser struct {
	t   testing.TB
	ctx context.Context

	mu       sync.Mutex
	expected []string // parts of the errors that the test causes on purpose
}

func newBrowser(t testing.TB) *browser {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath("chromium"), chromedp.WindowSize(1280, 800), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	return openTab(t, allocator)
}

// newTab opens another tab, which shares the cookies and the storage.
func (b *browser) newTab() *browser { return openTab(b.t, b.ctx) }

func openTab(t testing.TB, parent context.Context) *browser {
	ctx, closeTab := chromedp.NewContext(parent)
	b := &browser{t: t, ctx: ctx}
	var reading sync.WaitGroup
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText"))
			t.Logf("the page: %.3000q", text)
		}
		closeTab()
		reading.Wait()
	})
	messages := chromedp.Console(ctx)
	reading.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			isError := message.Type == "error" || message.IsException()
			if isError && !b.isExpected(message.Text) {
				t.Errorf("the browser's console says: %s (%s:%d)", message.Text, message.URL, message.Line+1)
			}
		}
	})
	return b
}

// signedIn returns a browser that has followed a sign-in link.
func signedIn(s *rig.Server, token string) *browser {
	s.T.Helper()
	b := newBrowser(s.T)
	b.do(chromedp.Navigate(signInLink(s, token)))
	b.see("h1", "Jobs")
	return b
}

func (b *browser) expectErrors(parts ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expected = append(b.expected, parts...)
}

func (b *browser) isExpected(message string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(message, part) })
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// pageIsGone is Chromium's code for a call that a navigation cut off.
const pageIsGone = -32000

// evaluate calls a JavaScript function in the page, and again if the console reloaded itself meanwhile.
func evaluate[T any](b *browser, function string, args ...any) T {
	b.t.Helper()
	call := chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s ?? [])", function, rig.Must(json.Marshal(args))), chromedp.EvalAwaitPromise)
	result, err := chromedp.Run(b.ctx, call)
	if refusal, ok := errors.AsType[*cdproto.Error](err); ok && refusal.Code == pageIsGone {
		result, err = chromedp.Run(b.ctx, call)
	}
	if err != nil {
		b.t.Fatalf("%s: %v", function, err)
	}
	return result
}

// visit goes to a page of the console, and returns once the one before has gone.
func (b *browser) visit(page string) {
	b.t.Helper()
	evaluate[bool](b, `(hash) => location.hash === hash || new Promise((resolve) => { addEventListener("hashchange", () => resolve(true)); location.hash = hash; })`, "#/"+page)
}

// text returns the text of the elements that match, one on each line.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, `(selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent).join("\n")`, selector)
}

func (b *browser) see(selector string, parts ...string) {
	b.t.Helper()
	rig.Eventually(b.t, fmt.Sprintf("%s shows %q", selector, parts), func() bool {
		text := b.text(selector)
		return text != "" && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	})
}

func (b *browser) seeOnly(selector string, lines ...string) {
	b.t.Helper()
	rig.Eventually(b.t, fmt.Sprintf("%s shows only %q", selector, lines), func() bool { return b.text(selector) == strings.Join(lines, "\n") })
}

// press activates a control by its name. It uses the keyboard, because a click could
// miss a control that a live page has just moved.
func (b *browser) press(name string) {
	b.t.Helper()
	var key string
	rig.Eventually(b.t, "there is a control "+name, func() bool {
		key = evaluate[string](b, `(name) => {
			const e = [...document.querySelectorAll("a, button, summary, input")].find((e) => (e.ariaLabel ?? e.textContent) === name && e.checkVisibility());
			e?.focus();
			return e !== document.activeElement ? "" : e.type === "checkbox" ? " " : "\r";
		}`, name)
		return key != ""
	})
	b.do(chromedp.KeyEvent(key))
}

// fill replaces the text of the field that has this label.
func (b *browser) fill(label, text string) {
	b.t.Helper()
	rig.Eventually(b.t, "there is a field "+label, func() bool {
		return evaluate[bool](b, `(label) => {
			const e = [...document.querySelectorAll("input, textarea")].find((e) => (e.ariaLabel ?? e.labels[0]?.firstChild.textContent) === label);
			e?.focus();
			e?.select();
			return e === document.activeElement;
		}`, label)
	})
	rig.Must(chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text}))
}

var axe = sync.OnceValue(func() string { return string(rig.Must(os.ReadFile("../../node_modules/axe-core/axe.min.js"))) })

// audit fails for a serious finding of axe, and for a page that is wider than its window.
func (b *browser) audit(what string) {
	b.t.Helper()
	if !evaluate[bool](b, `() => "axe" in window`) {
		b.do(chromedp.Evaluate[chromedp.Void](axe()))
	}
	for _, finding := range evaluate[[]string](b, `async () => (await axe.run({preload: false, resultTypes: ["violations"]})).violations
		.filter((v) => ["serious", "critical"].includes(v.impact)).map((v) => [v.id, v.nodes[0].html, v.nodes[0].failureSummary].join("\n"))`) {
		b.t.Errorf("%s: axe finds %s", what, finding)
	}
	if evaluate[bool](b, `() => document.documentElement.scrollWidth > document.documentElement.clientWidth`) {
		b.t.Errorf("%s is wider than its window", what)
	}
}
