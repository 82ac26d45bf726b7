package gce

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/api/googleapi"

	"github.com/candor-batch/candor/provisioner"
)

// refusalKinds classifies Compute Engine's error codes. Any other code means that the job
// itself is at fault.
var refusalKinds = map[string]provisioner.RefusalKind{
	"ZONE_RESOURCE_POOL_EXHAUSTED": provisioner.OutOfStock, "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS": provisioner.OutOfStock,
	"RESOURCE_POOL_EXHAUSTED": provisioner.OutOfStock,
	"QUOTA_EXCEEDED":          provisioner.OverQuota,
	"PERMISSIONS_ERROR":       provisioner.Forbidden, "CONDITION_NOT_MET": provisioner.Forbidden,
	"IP_SPACE_EXHAUSTED": provisioner.Busy, "IP_SPACE_EXHAUSTED_WITH_DETAILS": provisioner.Busy, "INTERNAL_ERROR": provisioner.Busy,
	"RESOURCE_IN_USE_BY_ANOTHER_RESOURCE": provisioner.Busy, "RESOURCE_NOT_READY": provisioner.Busy, "RESOURCE_ALREADY_EXISTS": provisioner.Busy,
	"RESOURCE_OPERATION_RATE_EXCEEDED": provisioner.Busy, minCountNotReached: provisioner.Busy,
	"RATE_LIMIT_EXCEEDED": provisioner.Unanswered, "BACKEND_ERROR": provisioner.Unanswered,
}

const minCountNotReached = "VM_MIN_COUNT_NOT_REACHED"

// The same faults have other names in an HTTP answer.
var codesOfReasons = map[string]string{
	"quotaExceeded": "QUOTA_EXCEEDED", "insufficientCapacity": "ZONE_RESOURCE_POOL_EXHAUSTED", "conditionNotMet": "CONDITION_NOT_MET",
	"rateLimitExceeded": "RATE_LIMIT_EXCEEDED", "userRateLimitExceeded": "RATE_LIMIT_EXCEEDED", "notFound": "RESOURCE_NOT_FOUND",
	"resourceInUseByAnotherResource": "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", "resourceNotReady": "RESOURCE_NOT_READY",
	"alreadyExists": "RESOURCE_ALREADY_EXISTS", "ipSpaceExhausted": "IP_SPACE_EXHAUSTED",
}

// refusal turns the error of a call into a *provisioner.Refusal. It returns nil for nil.
func refusal(err error) error {
	if _, classified := errors.AsType[*provisioner.Refusal](err); classified || err == nil {
		return err
	}
	answer, answered := errors.AsType[*googleapi.Error](err)
	if !answered {
		return &provisioner.Refusal{Message: fmt.Sprintf("Compute Engine did not answer: %v.", err)}
	}
	var code string
	for _, item := range answer.Errors {
		if _, known := refusalKinds[item.Reason]; known {
			code = item.Reason
		}
		code = cmp.Or(code, codesOfReasons[item.Reason])
	}
	switch status := answer.Code; {
	case code != "":
	case status == http.StatusTooManyRequests:
		code = "RATE_LIMIT_EXCEEDED"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		code = "PERMISSIONS_ERROR"
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		code = "BACKEND_ERROR"
	default:
		code = "BAD_REQUEST"
	}
	return newRefusal(code, cmp.Or(answer.Message, http.StatusText(answer.Code)))
}

// refusalIn is the error of an operation that has ended, if it has one.
func refusalIn(op *computepb.Operation) error {
	found := op.GetError().GetErrors()
	if len(found) == 0 {
		return nil
	}
	// VM_MIN_COUNT_NOT_REACHED only follows from another error, so that one is preferred.
	cause := found[max(0, slices.IndexFunc(found, func(e *computepb.Errors) bool { return e.GetCode() != minCountNotReached }))]
	r := newRefusal(cause.GetCode(), cause.GetMessage())
	if r.Kind == provisioner.Unanswered { // Sending the same request again would only return this operation.
		r.Kind = provisioner.Busy
	}
	return r
}

var quotaName = regexp.MustCompile(`Quota '(\w+)' exceeded`)

func newRefusal(code, message string) *provisioner.Refusal {
	kind, known := refusalKinds[code]
	if !known {
		kind = provisioner.Invalid
	}
	message = strings.TrimSuffix(strings.Join(strings.Fields(message), " "), ".") + "."
	// Tools that were written for Google Batch look for these words.
	event := fmt.Sprintf("Batch Error: code - CODE_GCE_%s, description - %s", code, message)
	r := &provisioner.Refusal{
		Kind: kind, Message: fmt.Sprintf("Compute Engine answered %s: %s", code, message),
		Event: "VM in Managed Instance Group meets error: " + event, LastEvent: "Job gets non-retryable information " + event,
	}
	if name := quotaName.FindStringSubmatch(message); name != nil {
		r.Resource = name[1]
	}
	return r
}

func invalidf(format string, args ...any) error {
	return &provisioner.Refusal{Kind: provisioner.Invalid, Message: fmt.Sprintf(format, args...)}
}

func hasStatus(err error, status int) bool {
	answer, ok := errors.AsType[*googleapi.Error](err)
	return ok && answer.Code == status
}

// isFinal reports whether asking again would get the same error.
func isFinal(err error) bool {
	r, ok := errors.AsType[*provisioner.Refusal](refusal(err))
	return ok && (r.Kind == provisioner.Invalid || r.Kind == provisioner.Forbidden || r.Kind == provisioner.Misfit)
}

func isUnanswered(err error) bool {
	r, ok := errors.AsType[*provisioner.Refusal](err)
	return ok && r.Kind == provisioner.Unanswered
}

// unanswered wraps an error that came after the cloud took an order. Whatever it says, VMs may exist.
func unanswered(err error) error {
	return &provisioner.Refusal{Kind: provisioner.Unanswered, Message: refusal(err).Error()}
}
