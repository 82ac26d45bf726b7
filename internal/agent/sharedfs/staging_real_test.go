//go:build real

package sharedfs

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestATaskCannotSeeOrTouchUnfinishedUploads(t *testing.T) {
	onEachStorage(t, func(_ *testing.T, node, a, _ place) {
		const set = "s=" + model.StagingName + "; "
		node.prints(set+"mkdir $s d; echo half >$s/upload; touch f", "")
		a.prints(set+`ls -A; test ! -e $s/upload; rm -rf $s; cd d
			for make in mkdir touch "ln -s x" "ln ../f" "mv ../f"; do $make $s 2>/dev/null || echo no; done`, "d f no no no no no")
		node.prints(set+"cat $s/upload; ls -A d", "half")
	})
}
