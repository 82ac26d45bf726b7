//go:build real

package console

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/candor-batch/candor/test/rig"
)

// startDemo runs what `make demo` does, and returns its sign-in link.
func startDemo(t *testing.T) string {
	t.Helper()
	programs := filepath.Dir(rig.Program)
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", programs, "../fakecompute/cmd/fake-compute").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	cmd := rig.Command("../../scripts/demo", rig.Address()+":8070")
	cmd.Env = append(cmd.Env, "PATH="+programs+":"+os.Getenv("PATH"))
	demo := rig.Launch(t, cmd)
	rig.Eventually(t, "the demo prints its link", func() bool { return strings.HasSuffix(demo.Stdout(), "\n") || demo.Exited() })
	return strings.TrimSpace(demo.Stdout())
}

// With CANDOR_SCREENSHOTS=DIR, it leaves a picture of each page there.
func TestEveryPageOfTheDemoIsAccessibleInEachLook(t *testing.T) {
	link := startDemo(t)
	b := newBrowser(t)
	origin, _, _ := strings.Cut(link, "#")
	b.do(chromedp.Navigate(origin))
	b.see("h1", "Sign in")
	b.auditLooks("sign-in")
	b.do(chromedp.Evaluate[chromedp.Void]("location.assign('" + link + "')"))
	b.see("h1", "Jobs")
	for _, page := range []struct {
		name, path string
		shows      []string
	}{
		{"new", "new", []string{"Would start now"}},
		{"api", "api", []string{"/candor/v1/nodes"}},
		{"access", "access", []string{"grace", "applyCluster"}},
		{"node", "nodes/npu-1", []string{"Set aside", "L2BUFF multi-bit ECC error"}},
		{"cluster", "cluster", []string{"0x80CD8008", "8 used, 8 reserved but idle, 0 free", "sequencing", "Setting up"}},
		{"gang", "jobs/vision/local/train-resnet", []string{"Device unhealthy", "Clear the device", "2 pending"}},
		{"failures", "jobs/genomics/local/align-reads", []string{"truncated record", "116 succeeded", "4 failed"}},
		{"array", "jobs/vision/local/resize-images", []string{"99999", "succeeded"}},
		{"task", "jobs/genomics/local/call-variants/0", []string{"timeout 8s fired", "cleaned up", "requested 128 MiB"}},
		{"jobs", "jobs", []string{"Fits on no node", "Runnable time limit", "Quota exceeded", "Held"}},
	} {
		b.visit(page.path)
		b.see("main", page.shows...)
		b.auditLooks(page.name)
	}
}

func (b *browser) auditLooks(page string) {
	b.t.Helper()
	for _, look := range []struct {
		name, switchFrom string
		width            int64
	}{{"light", "auto", 1280}, {"dark", "light", 1280}, {"phone", "dark", 375}} {
		b.press("Theme: " + look.switchFrom)
		b.do(chromedp.EmulateViewport(look.width, 760))
		b.audit(page + ", " + look.name)
		if dir := os.Getenv("CANDOR_SCREENSHOTS"); dir != "" {
			if err := os.WriteFile(filepath.Join(dir, page+"-"+look.name+".png"), rig.Must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o644); err != nil {
				b.t.Fatal(err)
			}
		}
	}
}
