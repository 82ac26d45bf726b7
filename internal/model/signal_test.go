package model

import "testing"

func TestASignalIsReadByAnyOfItsSpellings(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]Signal{
		"USR1": "USR1", "sigusr2": "USR2", "15\n": "TERM", "31": "SYS", "34": "34", "+9": "KILL",
		"": "", "0": "", "65": "", "-9": "", "SIG": "", "USR3": "",
	} {
		if got, err := ParseSignal(text); got != want || (err == nil) != (want != "") {
			t.Errorf("ParseSignal(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}
