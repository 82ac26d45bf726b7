package auth

import (
	"errors"
	"testing"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

func TestRechecksUseUpNothingOfATokensRate(t *testing.T) {
	const token = "admin"
	g := NewGuard(Options{AdminToken: token, Rate: 1})
	for range 100 {
		if _, err := g.Recheck(t.Context(), token, trust.Submit, "lab"); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := g.Authorize(t.Context(), token, trust.Submit, "lab"); err != nil {
		t.Errorf("the first request: %v", err)
	}
	if _, err := g.Recheck(t.Context(), "", trust.Submit, "lab"); !errors.Is(err, model.Unauthenticated) {
		t.Errorf("without a token: got %v", err)
	}
}
