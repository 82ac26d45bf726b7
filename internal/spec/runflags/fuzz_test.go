package runflags_test

import (
	"testing"

	"github.com/candor-batch/candor/internal/spec/runflags"
)

// Options are read or refused, and what is read can say what it asks of the node.
func FuzzParse(f *testing.F) {
	f.Add(`--rm -e "A=$B" -v /a:/b:ro --mount type=bind,src=/a,dst=/b -p 80:8080/tcp --shm-size 1g --gpus all --ulimit nofile=1:2`)
	f.Fuzz(func(t *testing.T, text string) {
		options, err := runflags.Parse(text)
		if (options == nil) == (err == nil) {
			t.Fatalf("%v, %v", options, err)
		} else if err == nil {
			_, _ = options.Privileges(), options.Sources()
			_, _ = runflags.Expand(text, []string{"B=c d"})
		}
	})
}
