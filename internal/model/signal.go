package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Signal is the name of one of Linux's signals without its "SIG", or the number of a real-time signal.
type Signal string

// linuxSignals are by number, from 1. The client may run on a system that numbers them otherwise.
var linuxSignals = strings.Fields(`HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
	CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`)

const lastSignal = 64

// ParseSignal reads a name or a number, such as USR1, sigusr1 or 10.
func ParseSignal(text string) (Signal, error) {
	name := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), "SIG")
	number := Signal(name).Number()
	switch {
	case number < 1 || number > lastSignal:
		return "", fmt.Errorf("%.40q is no signal; give a name such as USR1, or a number from 1 to %d", text, lastSignal)
	case number > len(linuxSignals):
		return Signal(strconv.Itoa(number)), nil
	}
	return Signal(linuxSignals[number-1]), nil
}

// Number is the signal's number on Linux, or 0 if it has none.
func (s Signal) Number() int {
	if number, err := strconv.Atoi(string(s)); err == nil {
		return number
	}
	return slices.Index(linuxSignals, string(s)) + 1
}

// SignalTarget is which of a task's processes get a signal. Without one, those that
// have a handler for it do, or all of them if none has.
type SignalTarget string

// The targets.
const (
	SignalScript SignalTarget = "SCRIPT" // the first process of each runnable, and not its children
	SignalSteps  SignalTarget = "STEPS"  // the steps that the script has started, and not the script
	SignalAll    SignalTarget = "ALL"    // also the processes that the signal kills
)

// WarnSignal tells a task that its time limit is near.
type WarnSignal struct {
	Signal Signal       `json:"signal"`
	Before Duration     `json:"before"`
	Target SignalTarget `json:"target,omitempty"`
}
