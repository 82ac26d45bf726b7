package storageapi

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/rest"
)

// refusal is an error as Google's clients know it. They try again after 408, 429 and 5xx, and give up after any other.
type refusal struct {
	class
	message string
}

// class is a refusal's status, and its names in the JSON API and in the XML API.
type class struct {
	status  int
	reason  string
	xmlCode string
}

func (e *refusal) Error() string { return e.message }

func refuse(c class, format string, args ...any) error {
	return &refusal{c, fmt.Sprintf(format, args...)}
}

var (
	notModified   = class{http.StatusNotModified, "notModified", "NotModified"}
	badValue      = class{http.StatusBadRequest, "invalid", "InvalidArgument"}
	badJSON       = class{http.StatusBadRequest, "parseError", "InvalidArgument"}
	missingValue  = class{http.StatusBadRequest, "required", "InvalidArgument"}
	notSupported  = class{http.StatusBadRequest, "notImplemented", "NotImplemented"} // Clients would retry a 501.
	noToken       = class{http.StatusUnauthorized, "authError", "AuthenticationRequired"}
	forbidden     = class{http.StatusForbidden, "forbidden", "AccessDenied"}
	noRoom        = class{http.StatusForbidden, "quotaExceeded", "QuotaExceeded"}
	noBucket      = class{http.StatusNotFound, "notFound", "NoSuchBucket"}
	notFound      = class{http.StatusNotFound, "notFound", "NoSuchKey"}
	timedOut      = class{http.StatusRequestTimeout, "requestTimeout", "RequestTimeout"}
	conflict      = class{http.StatusConflict, "conflict", "Conflict"}
	gone          = class{http.StatusGone, "gone", "NoSuchUpload"}
	notMet        = class{http.StatusPreconditionFailed, "conditionNotMet", "PreconditionFailed"}
	tooLarge      = class{http.StatusRequestEntityTooLarge, "uploadTooLarge", "EntityTooLarge"}
	outOfRange    = class{http.StatusRequestedRangeNotSatisfiable, "requestedRangeNotSatisfiable", "InvalidRange"}
	tooMany       = class{http.StatusTooManyRequests, "rateLimitExceeded", "TooManyRequests"}
	serverFailure = class{http.StatusInternalServerError, "internalError", "InternalError"}
	unavailable   = class{http.StatusServiceUnavailable, "backendError", "ServiceUnavailable"}
)

var classOfReason = map[buckets.Reason]class{
	buckets.NoBucket:           noBucket,
	buckets.NoObject:           notFound,
	buckets.NoUpload:           notFound,
	buckets.Forbidden:          forbidden,
	buckets.Invalid:            badValue,
	buckets.BadHash:            badValue,
	buckets.Conflict:           badValue, // For any 409, gsutil says that the bucket's name is taken.
	buckets.PreconditionFailed: notMet,
	buckets.NotModified:        notModified,
	buckets.OverQuota:          noRoom,
	buckets.DiskFull:           noRoom,
	buckets.TooManyUploads:     noRoom,
	buckets.Busy:               unavailable,
}

var classOfKind = map[model.Kind]class{
	model.InvalidArgument:   badValue,
	model.Unauthenticated:   noToken,
	model.PermissionDenied:  forbidden,
	model.ResourceExhausted: tooMany,
	model.Unavailable:       unavailable,
}

func invalid(format string, args ...any) error { return refuse(badValue, format, args...) }

func unsupported(format string, args ...any) error {
	return refuse(notSupported, "Candor's storage does not support "+format, args...)
}

// refusalOf returns what a client is told of an error.
func (r *request) refusalOf(err error) *refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	if refused, ok := errors.AsType[*buckets.Error](err); ok {
		return &refusal{classOr500(classOfReason, refused.Reason), refused.Message}
	}
	logger := r.logger.With("request", r.id, "method", r.Method, "path", r.URL.Path)
	if errno, ok := diskError(err); ok {
		logger.Error("a bucket's folder has failed", "error", err)
		return &refusal{serverFailure, "the bucket's folder has failed: " + errno.Error()}
	}
	public := rest.Public(err, logger)
	if public == rest.ErrDiskFull {
		return &refusal{noRoom, public.Message}
	}
	return &refusal{classOr500(classOfKind, public.Kind), public.Message}
}

// diskError finds a file system's error, which would otherwise pass for an outage of the database.
func diskError(err error) (syscall.Errno, bool) {
	errno, ok := errors.AsType[syscall.Errno](err)
	_, isNetworks := errors.AsType[*net.OpError](err)
	return errno, ok && !isNetworks
}

func classOr500[K comparable](classes map[K]class, key K) class {
	if c, found := classes[key]; found {
		return c
	}
	return serverFailure
}

// fail answers with Google's error body.
func (r *request) fail(err error) {
	e := r.refusalOf(err)
	// A condition that asks for a change is an error unless the call only reads.
	if e.class == notModified && !r.onlyReads() {
		e = &refusal{notMet, e.message}
	}
	header := r.writer.Header()
	switch e.class {
	case notModified:
		r.writeHeader(e.status)
		return
	case noToken:
		header.Set("WWW-Authenticate", "Bearer")
	case tooMany, unavailable:
		header.Set("Retry-After", "1")
	}
	if r.isXML {
		r.send(e.status, "application/xml; charset=UTF-8", e.xml())
	} else {
		r.send(e.status, jsonType, e.json())
	}
}

func (e *refusal) json() []byte {
	detail := map[string]string{"domain": "global", "reason": e.reason, "message": e.message}
	body, _ := json.Marshal(map[string]any{"error": map[string]any{ // plain data
		"code": e.status, "message": e.message, "errors": []any{detail},
	}})
	return append(body, '\n')
}

func (e *refusal) xml() []byte {
	var message strings.Builder
	_ = xml.EscapeText(&message, []byte(e.message)) // A Builder does not fail.
	return fmt.Appendf(nil, "%s<Error><Code>%s</Code><Message>%s</Message></Error>\n", xml.Header, e.xmlCode, &message)
}
