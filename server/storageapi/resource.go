package storageapi

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/buckets"
)

const (
	defaultType  = "application/octet-stream"
	defaultClass = "STANDARD"
)

var storageClasses = []string{"", defaultClass, "NEARLINE", "COLDLINE", "ARCHIVE", "MULTI_REGIONAL", "REGIONAL", "DURABLE_REDUCED_AVAILABILITY"}

// objectResource is an object as the JSON API shows it. Google's type is slow to encode, and leaves out a size of 0.
type objectResource struct {
	Kind                    string            `json:"kind,omitempty"`
	ID                      string            `json:"id,omitempty"`
	SelfLink                string            `json:"selfLink,omitempty"`
	MediaLink               string            `json:"mediaLink,omitempty"`
	Bucket                  string            `json:"bucket,omitempty"`
	Name                    string            `json:"name,omitempty"`
	Size                    string            `json:"size,omitempty"`
	Generation              int64             `json:"generation,omitempty,string"`
	Metageneration          int64             `json:"metageneration,omitempty,string"`
	Etag                    string            `json:"etag,omitempty"`
	TimeCreated             string            `json:"timeCreated,omitempty"`
	TimeFinalized           string            `json:"timeFinalized,omitempty"`
	TimeStorageClassUpdated string            `json:"timeStorageClassUpdated,omitempty"`
	Updated                 string            `json:"updated,omitempty"`
	ComponentCount          int               `json:"componentCount,omitempty"`
	CRC32C                  string            `json:"crc32c,omitempty"`
	MD5Hash                 string            `json:"md5Hash,omitempty"`
	ContentType             string            `json:"contentType,omitempty"`
	ContentEncoding         string            `json:"contentEncoding,omitempty"`
	ContentDisposition      string            `json:"contentDisposition,omitempty"`
	ContentLanguage         string            `json:"contentLanguage,omitempty"`
	CacheControl            string            `json:"cacheControl,omitempty"`
	StorageClass            string            `json:"storageClass,omitempty"`
	CustomTime              string            `json:"customTime,omitempty"`
	Metadata                map[string]string `json:"metadata,omitempty"`
}

func (r *request) resource(o buckets.Object) *objectResource {
	path := jsonPrefix + "/b/" + escape(o.Bucket) + "/o/" + escape(o.Name)
	return &objectResource{
		Kind:                    "storage#object",
		ID:                      fmt.Sprintf("%s/%s/%d", o.Bucket, o.Name, o.Generation),
		SelfLink:                r.origin + path,
		MediaLink:               fmt.Sprintf("%s/download%s?generation=%d&alt=media", r.origin, path, o.Generation),
		Bucket:                  o.Bucket,
		Name:                    o.Name,
		Size:                    strconv.FormatInt(o.Size, 10),
		Generation:              o.Generation,
		Metageneration:          o.Metageneration,
		Etag:                    etagOf(o),
		TimeCreated:             formatTime(o.Created),
		TimeFinalized:           formatTime(o.Created),
		TimeStorageClassUpdated: formatTime(o.Created),
		Updated:                 formatTime(o.Updated),
		ComponentCount:          o.ComponentCount,
		CRC32C:                  formatCRC32C(o.CRC32C),
		MD5Hash:                 base64.StdEncoding.EncodeToString(o.MD5),
		ContentType:             cmp.Or(o.ContentType, defaultType),
		ContentEncoding:         o.ContentEncoding,
		ContentDisposition:      o.ContentDisposition,
		ContentLanguage:         o.ContentLanguage,
		CacheControl:            o.CacheControl,
		StorageClass:            cmp.Or(o.StorageClass, defaultClass),
		CustomTime:              formatCustomTime(o.CustomTime),
		Metadata:                o.Metadata,
	}
}

// escape makes a name one segment of a path, also for clients that take a plus for a space.
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

// etagOf changes with an object's content and with its metadata.
func etagOf(o buckets.Object) string {
	generations := binary.AppendUvarint(nil, uint64(o.Generation))
	generations = binary.AppendUvarint(generations, uint64(o.Metageneration))
	return base64.StdEncoding.EncodeToString(generations)
}

// formatTime always writes a fraction, without which Python's client cannot read a time.
func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func formatCustomTime(t time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.Equal(t.Truncate(time.Millisecond)):
		return formatTime(t)
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// objectFields are an object's fields as a client has sent them. They stay undecoded
// because a patch treats a null and an absent field differently.
type objectFields map[string]json.RawMessage

// get leaves its target alone if the field is absent or null.
func (given objectFields) get(name string, into any) error {
	if raw, found := given[name]; found && json.Unmarshal(raw, into) != nil {
		return invalid("the object's field %s has a value of the wrong type or form: %.100s", name, raw)
	}
	return nil
}

// patch returns attrs with the given fields in place of its own. A null removes a field, or one key of the metadata.
// Fields that cannot be written are ignored, since clients send back whole resources.
func (given objectFields) patch(attrs buckets.Attrs) (buckets.Attrs, error) {
	for name, field := range map[string]*string{
		"contentType": &attrs.ContentType, "contentEncoding": &attrs.ContentEncoding, "contentDisposition": &attrs.ContentDisposition,
		"contentLanguage": &attrs.ContentLanguage, "cacheControl": &attrs.CacheControl, "storageClass": &attrs.StorageClass,
	} {
		if given[name] == nil {
			continue
		}
		*field = ""
		if err := given.get(name, field); err != nil {
			return attrs, err
		}
	}
	attrs.StorageClass = strings.ToUpper(attrs.StorageClass)
	if !slices.Contains(storageClasses, attrs.StorageClass) {
		return attrs, unsupported("the storageClass %.100q", attrs.StorageClass)
	}
	if given["customTime"] != nil {
		attrs.CustomTime = time.Time{}
		if err := given.get("customTime", &attrs.CustomTime); err != nil {
			return attrs, err
		}
	}
	var err error
	attrs.Metadata, err = given.patchMetadata(attrs.Metadata)
	return attrs, err
}

func (given objectFields) patchMetadata(old map[string]string) (map[string]string, error) {
	if given["metadata"] == nil {
		return old, nil
	}
	var changes map[string]json.RawMessage
	if err := given.get("metadata", &changes); err != nil || changes == nil {
		return nil, err
	}
	metadata := map[string]string{}
	maps.Copy(metadata, old)
	for key, raw := range changes {
		var value any
		_ = json.Unmarshal(raw, &value) // It is part of valid JSON.
		switch v := value.(type) {
		case nil:
			delete(metadata, key)
		case string:
			metadata[key] = v
		case bool, float64: // Google keeps these as text.
			metadata[key] = string(raw)
		default:
			return nil, invalid("the value of the metadata key %.100q must be a string", key)
		}
	}
	return metadata, nil
}
