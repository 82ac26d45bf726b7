package model

import (
	"strconv"
	"time"
)

// Duration is a time.Duration that is written in seconds, as Google's APIs do: "2.003s".
type Duration time.Duration

func (d Duration) String() string {
	// Seconds adds two floats, which would turn 1.132s into 1.1320000000000001s.
	return strconv.FormatFloat(float64(d)/float64(time.Second), 'f', -1, 64) + "s"
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
