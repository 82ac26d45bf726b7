package model

import (
	"testing"
	"time"
)

func TestADurationIsWrittenWithoutRoundingNoise(t *testing.T) {
	if got := Duration(1132 * time.Millisecond).String(); got != "1.132s" {
		t.Errorf("got %s, want 1.132s", got)
	}
}
