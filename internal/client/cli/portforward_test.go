package cli

import "testing"

func TestPortsAreNumbersAndNeverAddresses(t *testing.T) {
	for text, want := range map[string][2]int{"8080:80": {8080, 80}, "8888": {8888, 8888}, "0:65535": {0, 65535}} {
		if local, remote, err := parsePorts(text); err != nil || [2]int{local, remote} != want {
			t.Errorf("%s: got %d, %d, %v", text, local, remote, err)
		}
	}
	for _, text := range []string{"", "0", "80:0", "80:", ":80", "65536:1", "1:65536", "-1:80", "http", "80:db:5432", "0.0.0.0:80:80"} {
		if _, _, err := parsePorts(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}
