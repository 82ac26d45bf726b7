package jobspec

import "testing"

// A newer batchpb may bring fields, and each needs a decision.
func TestEveryFieldHasARole(t *testing.T) {
	var visit func(*shape)
	visit = func(s *shape) {
		for _, f := range s.fields {
			if f.role == unclassified && !f.extra {
				t.Errorf("%s has no role", f.id)
			}
			if f.role == applied && f.shape != nil {
				visit(f.shape)
			}
		}
	}
	visit(jobShape())
}
