package fakecompute

import (
	"net/http"
	"sync"
)

// routeControls offers the methods that tests use under /fake/.
func (s *Server) routeControls() {
	s.control("GET /fake/vms", func(*http.Request) (any, error) { return s.VMs(), nil })
	s.control("GET /fake/calls", func(*http.Request) (any, error) { return s.Calls(), nil })
	s.control("GET /fake/stats", func(*http.Request) (any, error) { return s.Stats(), nil })
	s.command("DELETE /fake/calls", func(*http.Request) error {
		s.ResetCounts()
		return nil
	})
	s.command("PATCH /fake/quotas", withList(s.SetQuotas))
	s.command("PUT /fake/faults", withList(s.SetFaults))
	s.command("DELETE /fake/vms/{name}", func(r *http.Request) error { return s.Remove(r.PathValue("name")) })
	s.control("GET /fake/vms/{name}/serial", func(r *http.Request) (any, error) {
		text, err := s.Serial(r.PathValue("name"))
		return map[string]string{"contents": text}, err
	})
	for verb, act := range map[string]func(string, bool) error{"preempt": s.Preempt, "reboot": s.Reboot, "recreate": s.Recreate} {
		s.command("POST /fake/vms/{name}/"+verb, func(r *http.Request) error {
			return act(r.PathValue("name"), r.URL.Query().Get("graceful") == "true")
		})
	}
	s.routeGates()
}

func (s *Server) routeGates() {
	var gates sync.Map // by path
	s.command("PUT /fake/gates/{method}/{step}", func(r *http.Request) error {
		gate, err := s.Hold(r.PathValue("method"), Step(r.PathValue("step")))
		if err != nil {
			return err
		}
		if old, replaced := gates.Swap(r.URL.Path, gate); replaced {
			old.(*Gate).Release()
		}
		return nil
	})
	s.command("GET /fake/gates/{method}/{step}", func(r *http.Request) error {
		gate, ok := gates.Load(r.URL.Path)
		if !ok {
			return notFound(r.URL.Path)
		}
		select {
		case <-gate.(*Gate).Reached():
			return nil
		case <-s.closed:
		case <-r.Context().Done():
		}
		return badRequest("No request came to the gate.")
	})
	s.command("DELETE /fake/gates/{method}/{step}", func(r *http.Request) error {
		gate, ok := gates.LoadAndDelete(r.URL.Path)
		if !ok {
			return notFound(r.URL.Path)
		}
		gate.(*Gate).Release()
		return nil
	})
}

func (s *Server) control(pattern string, handle func(*http.Request) (any, error)) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if reply, err := handle(r); err != nil {
			writeError(w, err)
		} else {
			writeJSON(w, http.StatusOK, reply)
		}
	})
}

func (s *Server) command(pattern string, handle func(*http.Request) error) {
	s.control(pattern, func(r *http.Request) (any, error) { return struct{}{}, handle(r) })
}

// withList returns a handler that reads the body as a list in the world file's syntax, and passes it to set.
func withList[T any](set func(...T) error) func(*http.Request) error {
	return func(r *http.Request) error {
		var items []T
		if err := readYAML(r.Body, &items); err != nil {
			return err
		}
		return set(items...)
	}
}
