package jobflags

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/gpus"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// Each function in this file turns a flag's text into the value of its field. Nil removes the field.

var cpusForm = lazyregexp.New(`^(\d{1,6}(?:\.\d{1,3})?|\.\d{1,3})$|^(\d{1,9})m$`)

// cpuMilli reads 2, 0.5 or 500m.
func cpuMilli(text string) (any, error) {
	var milli int64
	if parts := cpusForm.FindStringSubmatch(text); parts != nil {
		milli = int64(math.Round(number(parts[1])*1000 + number(parts[2])))
	}
	if milli == 0 {
		return nil, mismatch(text, "a number above 0, such as 4 or 0.5")
	}
	return milli, nil
}

var memoryForm = lazyregexp.New(`(?i)^(\d{1,12}(?:\.\d+)?|\.\d+) ?(?:([KMGT])i?B?)?$`)

// leastPlainMiB is the least amount that may go without a unit. Whoever writes a smaller number probably means GiB.
const leastPlainMiB = 64

// memoryMiB reads 4G, 512Mi or 1.5GB, and rounds up. Every unit is a power of 1,024, as in Docker and Slurm.
func memoryMiB(text string) (any, error) {
	parts := memoryForm.FindStringSubmatch(text)
	if parts == nil || number(parts[1]) == 0 {
		return nil, mismatch(text, "an amount above 0, such as 4G or 512M")
	}
	amount := number(parts[1])
	if parts[2] == "" && amount < leastPlainMiB {
		return nil, fmt.Errorf("%s has no unit; write %[1]sG or %[1]sM", parts[1])
	}
	power := strings.Index("KMGT", strings.ToUpper(cmp.Or(parts[2], "M"))) - 1
	return int64(math.Ceil(amount * math.Pow(1024, float64(power)))), nil
}

var (
	clockForm        = lazyregexp.New(`^()(\d{1,5}):([0-5]?\d):([0-5]?\d)$`)
	daysAndClockForm = lazyregexp.New(`^(\d{1,4})-(\d{1,2})(?::([0-5]?\d))?(?::([0-5]?\d))?$`)
	twoPartsForm     = lazyregexp.New(`^(\d{1,5}):(\d{1,2})$`)
)

// timeLimit reads what a job file takes, such as 90m, and Slurm's 1:30:00 and 2-12:00:00. Zero means no limit.
func timeLimit(text string) (any, error) {
	if parts := twoPartsForm.FindStringSubmatch(text); parts != nil {
		return nil, fmt.Errorf("%s can be read in two ways; write %sh%sm or %[2]sm%[3]ss", text, parts[1], parts[2])
	}
	for _, form := range []*lazyregexp.Regexp{clockForm, daysAndClockForm} {
		if parts := form.FindStringSubmatch(text); parts != nil {
			text = fmt.Sprintf("0%sd 0%sh 0%sm 0%ss", parts[1], parts[2], parts[3], parts[4])
		}
	}
	limit, err := (&syntax.Node{Kind: syntax.Scalar, Text: text}).AsDuration()
	if err != nil || limit == 0 {
		return nil, err
	}
	return model.Duration(limit).String(), nil
}

func taskCount(text string) (any, error) {
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < 1 {
		return nil, mismatch(text, "a whole number above 0")
	}
	return count, nil
}

// gpuRequest reads [TYPE:]N. A plain 0 asks for none.
func gpuRequest(text string) (any, error) {
	if text == "0" {
		return nil, nil //nolint:nilnil // Nil removes the field.
	}
	_, err := gpus.Parse(text)
	return text, err
}

func queueName(text string) (any, error) {
	if text == "" {
		return nil, errors.New("needs a name; `candor queues` lists them")
	}
	return text, nil
}

// variable reads NAME=VALUE, or a NAME whose value is this process's.
func variable(text string) (name, value string, err error) {
	name, value, hasValue := strings.Cut(text, "=")
	if name == "" {
		return "", "", errors.New("must be NAME=VALUE, or the NAME of a variable that is set here")
	}
	if !hasValue {
		value, hasValue = os.LookupEnv(name)
	}
	if !hasValue {
		return "", "", fmt.Errorf("%s is not set here; give its value, as in NAME=VALUE", syntax.Quote(name))
	}
	return name, value, nil
}

// number reads what a pattern has admitted as a number. An absent part is 0.
func number(digits string) float64 {
	value, _ := strconv.ParseFloat(digits, 64)
	return value
}

func mismatch(text, want string) error {
	return fmt.Errorf("must be %s, not %s", want, syntax.Quote(text))
}
