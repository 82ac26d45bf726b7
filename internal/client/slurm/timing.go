package slurm

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

var (
	errTimeLimit = errors.New("Requested time limit is invalid (missing or exceeds some limit)")
	errMinLimit  = errors.New("Invalid time-min specification (exceeds job's time or other limits)")
)

func (b *submission) addLimits(d *draft) (err error) {
	d.limit, err = parseLimit(cmp.Or(b.limit, "0"))
	if err != nil {
		return misuse{err}
	}
	d.minLimit, err = parseLimit(cmp.Or(b.minLimit, "0"))
	if err != nil {
		return invalid("time-min")
	}
	if d.limit > 0 && d.minLimit > d.limit {
		return errMinLimit
	}
	return nil
}

func (b *submission) addMoments(d *draft) error {
	for option, field := range map[string]string{"begin": "beginTime", "deadline": "deadline"} {
		text := b.given.text(option)
		if text == "" {
			continue
		}
		moment, err := parseMoment(text, b.now, true)
		if err != nil {
			b.say("%v", err)
			return invalid(option)
		}
		d.options[field] = moment.UTC().Truncate(time.Second)
	}
	if deadline, isSet := d.options["deadline"].(time.Time); isSet && !deadline.After(b.now) {
		return reject(errTimeLimit, "the deadline has passed")
	}
	return nil
}

// longestTrial is where the search for a lower limit begins, if nothing else limits the job.
const longestTrial = 365 * day

// lowerLimit applies --time-min. The limit falls to what the partition and the deadline allow, and further if the job then starts at once.
func (b *submission) lowerLimit(d *draft) {
	if d.minLimit == 0 {
		return
	}
	highest := min(cmp.Or(d.limit, longestTrial), cmp.Or(time.Duration(d.queueLimit), longestTrial))
	if deadline, isSet := d.options["deadline"].(time.Time); isSet {
		begin, _ := d.options["beginTime"].(time.Time) // Without one, the job may begin now.
		left := min(deadline.Sub(b.now), deadline.Sub(begin))
		highest = min(highest, left.Truncate(time.Minute)-time.Minute) // The job gets at least a minute in which to start.
	}
	highest = max(highest, d.minLimit)
	if highest < longestTrial {
		d.limit = highest
	}
	if b.startsNow(d) {
		return
	}
	unchanged := d.limit
	setLimit := func(minutes int) { d.limit = d.minLimit + time.Duration(minutes)*time.Minute }
	if minutes := b.lastThatStarts(d, int((highest-d.minLimit)/time.Minute), setLimit); minutes >= 0 {
		setLimit(minutes)
	} else {
		d.limit = unchanged
	}
}

var signalForm = lazyregexp.New(`(?i)^(?:([RB]{1,2}):)?(\w+)(?:@(\d{1,5}))?$`)

func (b *submission) addSignal(d *draft) error {
	if b.signal == "" {
		return nil
	}
	parts := signalForm.FindStringSubmatch(b.signal)
	if parts == nil {
		return invalid("signal")
	}
	signal, err := model.ParseSignal(parts[2])
	seconds, _ := strconv.Atoi(cmp.Or(parts[3], "60")) // The pattern admits only digits.
	if err != nil || seconds > math.MaxUint16 {
		return invalid("signal")
	}
	// A warning must come before the limit.
	warning := model.WarnSignal{Signal: signal, Before: model.Duration(time.Duration(max(seconds, 1)) * time.Second), Target: model.SignalSteps}
	if strings.ContainsAny(parts[1], "Bb") {
		warning.Target = model.SignalScript
	}
	d.options["warnSignal"] = warning
	return nil
}

func (b *submission) addDependencies(d *draft) error {
	cancels := strings.EqualFold(b.killOnInvalid, "yes")
	if !cancels && !strings.EqualFold(b.killOnInvalid, "no") {
		return invalid("kill-on-invalid-dep")
	}
	after, err := b.after()
	if err != nil {
		return err
	}
	for _, entry := range after {
		entry["cancelIfNever"] = cancels
	}
	d.options["after"] = after
	d.options["afterAny"] = strings.Contains(b.dependency, "?")
	return nil
}

// addOrder applies the options that move a job within its queue.
func (b *submission) addOrder(d *draft) error {
	d.options["hold"] = b.hold
	d.options["nice"] = min(max(b.nice, 0), math.MaxInt32)
	if b.nice < 0 {
		me, err := b.caller()
		if err != nil {
			return err
		}
		if me.Role != "admin" {
			return reject(errors.New("Invalid nice value"), "only an admin may give a negative one")
		}
		d.job["priority"] = 1 // That is the smallest step ahead of the others.
	}
	priority, err := strconv.ParseUint(b.priority, 10, 32)
	switch {
	case b.priority == "":
	case strings.EqualFold(b.priority, "top"):
		d.job["priority"] = model.HighestPriority
	case err != nil:
		return invalid("priority")
	case priority == 0:
		d.options["hold"] = true
	default:
		d.job["priority"] = min(priority, model.HighestPriority)
	}
	return nil
}
