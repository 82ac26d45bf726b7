package storageapi

import (
	"encoding/json"
	"slices"
	"strings"
)

// What Google's API has and Candor would not apply is listed here, and refused by name. Names
// that Google does not know are ignored, as they are there, since clients send their own options along.

// unsupportedParameters maps each parameter to the values that ask for nothing, besides the empty one.
var unsupportedParameters = map[string][]string{
	"predefinedAcl":            {"projectprivate"},
	"destinationPredefinedAcl": {"projectprivate"},
	"kmsKeyName":               nil,
	"destinationKmsKeyName":    nil,
	"softDeleted":              {"false"},
	"restoreToken":             nil,
	"filter":                   nil,
	"alt":                      {"json", "media"},
	"projection":               {"full", "noacl"},
	// A token in a URL would end up in the logs of proxies.
	"access_token": nil,
	"oauth_token":  nil,
	// These belong to the XML API's signed URLs.
	"response-content-type":        nil,
	"response-content-disposition": nil,
	"X-Goog-Signature":             nil,
	"GoogleAccessId":               nil,
}

var unsupportedHeaders = []string{
	"X-Goog-Encryption-Key", "X-Goog-Encryption-Kms-Key-Name", "X-Goog-Copy-Source-Encryption-Key", "X-Goog-Acl",
}

var unsupportedFields = []string{"acl", "contexts", "customerEncryption", "eventBasedHold", "kmsKeyName", "retention", "temporaryHold"}

// checkSupported leaves values out of its messages, since some are keys.
func (r *request) checkSupported() error {
	for name, values := range r.query {
		harmless, listed := unsupportedParameters[name]
		if listed && values[0] != "" && !slices.Contains(harmless, strings.ToLower(values[0])) {
			if harmless == nil {
				return unsupported("the parameter %s", name)
			}
			return unsupported("%s=%.100q", name, values[0])
		}
	}
	for _, name := range unsupportedHeaders {
		if r.Header.Get(name) != "" {
			return unsupported("the header %s", name)
		}
	}
	return nil
}

func (given objectFields) checkSupported() error {
	for _, name := range unsupportedFields {
		var value any
		_ = json.Unmarshal(given[name], &value) // An absent field stays nil.
		if !asksForNothing(value) {
			return unsupported("an object's field %s", name)
		}
	}
	return nil
}

// asksForNothing reports whether decoded JSON holds only nulls, false and empty values.
func asksForNothing(value any) bool {
	switch v := value.(type) {
	case []any:
		return len(v) == 0
	case map[string]any:
		for _, item := range v {
			if !asksForNothing(item) {
				return false
			}
		}
		return true
	}
	return value == nil || value == false || value == ""
}
