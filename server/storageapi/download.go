package storageapi

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/buckets"
)

func (a *API) download(r *request) (any, error) {
	conditions, err := r.conditions()
	if err != nil {
		return nil, err
	}
	o, file, err := r.bucket.Open(r.Context(), r.path["object"], conditions)
	if err != nil {
		return nil, err
	}
	if file == nil { // It stands for a folder.
		return written{}, r.sendObject(o, strings.NewReader(""))
	}
	defer file.Close()
	return written{}, r.sendObject(o, file)
}

// downloadXML differs in that its conditions are headers.
func (a *API) downloadXML(r *request) (any, error) {
	for _, part := range []string{"acl", "encryption", "retention", "tagging", "uploadId"} {
		if r.query.Has(part) {
			return nil, unsupported("the XML API's ?%s", part)
		}
	}
	for header, parameter := range map[string]string{
		"X-Goog-If-Generation-Match": "ifGenerationMatch", "X-Goog-If-Metageneration-Match": "ifMetagenerationMatch",
	} {
		if value := r.Header.Get(header); value != "" {
			r.query.Set(parameter, value)
		}
	}
	return a.download(r)
}

// sendObject answers with an object's content, or the part of it that Range names.
func (r *request) sendObject(o buckets.Object, file io.ReadSeeker) error {
	if err := r.checkHeaderConditions(o); err != nil {
		return err
	}
	if r.wantsUnzipped(o) {
		return r.sendUnzipped(o, file)
	}
	header := r.writer.Header()
	part, err := parseRange(r.rangeOf(o), o.Size)
	if err != nil {
		header.Set("Content-Range", fmt.Sprintf("bytes */%d", o.Size))
		return err
	}
	status := http.StatusOK
	if part == nil {
		part = &span{0, o.Size}
	} else {
		if _, err := file.Seek(part.offset, io.SeekStart); err != nil {
			return err
		}
		status = http.StatusPartialContent
		header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", part.offset, part.offset+part.length-1, o.Size))
	}
	r.describe(o)
	setIfAny(header, "Content-Encoding", o.ContentEncoding)
	header.Set("Accept-Ranges", "bytes")
	header.Set("Content-Length", strconv.FormatInt(part.length, 10))
	r.writeHeader(status)
	if r.method == http.MethodHead {
		return nil
	}
	r.sent, err = pacedWriter{r.writer}.copy(file, part.length)
	if err != nil {
		panic(http.ErrAbortHandler) // Only a broken connection tells the client that bytes are missing.
	}
	return nil
}

// wantsUnzipped reports whether Google's decompressive transcoding applies.
func (r *request) wantsUnzipped(o buckets.Object) bool {
	isZipped := strings.EqualFold(o.ContentEncoding, "gzip")
	isFixed := strings.Contains(strings.ToLower(o.CacheControl), "no-transform")
	return isZipped && !isFixed && !acceptsGzip(r.Header)
}

func acceptsGzip(header http.Header) bool {
	for item := range strings.SplitSeq(strings.Join(header.Values("Accept-Encoding"), ","), ",") {
		if coding, parameters, _ := mime.ParseMediaType(item); coding == "gzip" {
			weight, err := strconv.ParseFloat(parameters["q"], 64)
			return err != nil || weight > 0
		}
	}
	return false
}

// sendUnzipped sends all of the content whatever the Range, since a gzip stream cannot be entered in the middle.
func (r *request) sendUnzipped(o buckets.Object, file io.ReadSeeker) error {
	unzipped, err := gzip.NewReader(bufio.NewReaderSize(io.LimitReader(file, o.Size), readBufferBytes))
	if err != nil {
		return invalid("the object's contentEncoding is gzip, but its content is not; send Accept-Encoding: gzip to get it as it is")
	}
	r.describe(o)
	header := r.writer.Header()
	header.Set("ETag", "W/"+header.Get("ETag"))
	header.Set("X-GUploader-Response-Body-Transformations", "gunzipped") // Clients then leave the hashes unchecked.
	r.writeHeader(http.StatusOK)
	if r.method == http.MethodHead {
		return nil
	}
	r.sent, err = pacedWriter{r.writer}.copy(unzipped, math.MaxInt64)
	if !errors.Is(err, io.EOF) {
		panic(http.ErrAbortHandler)
	}
	return nil
}

var headerNameForm = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// describe sets the headers that tell of an object.
func (r *request) describe(o buckets.Object) {
	header := r.writer.Header()
	header.Set("Content-Type", cmp.Or(o.ContentType, defaultType))
	header.Set("Content-Disposition", asAttachment(o.ContentDisposition))
	setIfAny(header, "Content-Language", o.ContentLanguage)
	header.Set("Cache-Control", cmp.Or(o.CacheControl, "private, max-age=0"))
	// An object's own Cache-Control must not make a proxy hand it to those without a token.
	header.Set("Vary", "Authorization, Accept-Encoding")
	header.Set("ETag", r.etagHeader(o))
	header.Set("Last-Modified", o.Updated.UTC().Format(http.TimeFormat))
	setIfAny(header, hashHeader, formatHashes(o.Hashes))
	header.Set("X-Goog-Generation", strconv.FormatInt(o.Generation, 10))
	header.Set("X-Goog-Metageneration", strconv.FormatInt(o.Metageneration, 10))
	header.Set("X-Goog-Storage-Class", cmp.Or(o.StorageClass, defaultClass))
	header.Set("X-Goog-Stored-Content-Encoding", cmp.Or(o.ContentEncoding, "identity"))
	header.Set("X-Goog-Stored-Content-Length", strconv.FormatInt(o.Size, 10))
	if !r.isXML {
		return
	}
	setIfAny(header, "X-Goog-Custom-Time", formatCustomTime(o.CustomTime))
	if o.ComponentCount > 0 {
		header.Set("X-Goog-Component-Count", strconv.Itoa(o.ComponentCount))
	}
	for key, value := range o.Metadata {
		// What a header cannot hold is shown by the JSON API alone.
		if headerNameForm.MatchString(key) && !strings.ContainsFunc(value, isControl) {
			header.Add(metadataPrefix+key, value)
		}
	}
}

func isControl(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }

func setIfAny(header http.Header, name, value string) {
	if value != "" {
		header.Set(name, value)
	}
}

// asAttachment keeps a disposition's file name, but never lets a browser show the object.
func asAttachment(disposition string) string {
	if _, parameters, found := strings.Cut(disposition, ";"); found {
		return "attachment;" + parameters
	}
	return "attachment"
}

// etagHeader is the MD5 in the XML API, as on Google, if the object has one.
func (r *request) etagHeader(o buckets.Object) string {
	if r.isXML && o.MD5 != nil {
		return strconv.Quote(hex.EncodeToString(o.MD5))
	}
	return strconv.Quote(etagOf(o))
}

// namesObject reports whether a list of ETags has either of an object's two.
func namesObject(etags string, o buckets.Object) bool {
	return slices.ContainsFunc(strings.Split(etags, ","), func(etag string) bool {
		etag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(etag), "W/"), `"`)
		return etag == "*" || etag == etagOf(o) || o.MD5 != nil && etag == hex.EncodeToString(o.MD5)
	})
}

// checkHeaderConditions applies HTTP's own preconditions, in the order of RFC 9110.
func (r *request) checkHeaderConditions(o buckets.Object) error {
	modified := o.Updated.Truncate(time.Second)
	if etags := r.Header.Get("If-Match"); etags != "" {
		if !namesObject(etags, o) {
			return refuse(notMet, "If-Match does not hold: the ETag is %s", r.etagHeader(o))
		}
	} else if since, err := http.ParseTime(r.Header.Get("If-Unmodified-Since")); err == nil && modified.After(since) {
		return refuse(notMet, "If-Unmodified-Since does not hold: the object was changed at %s", formatTime(o.Updated))
	}
	var isKnown bool
	if etags := r.Header.Get("If-None-Match"); etags != "" {
		isKnown = namesObject(etags, o)
	} else if since, err := http.ParseTime(r.Header.Get("If-Modified-Since")); err == nil {
		isKnown = r.onlyReads() && !modified.After(since)
	}
	if isKnown {
		r.writer.Header().Set("ETag", r.etagHeader(o))
		return refuse(notModified, "If-None-Match does not hold: the ETag is %s", r.etagHeader(o))
	}
	return nil
}

// rangeOf drops the Range if If-Range names another version of the object.
func (r *request) rangeOf(o buckets.Object) string {
	version := r.Header.Get("If-Range")
	if version == "" || namesObject(version, o) || version == o.Updated.UTC().Format(http.TimeFormat) {
		return r.Header.Get("Range")
	}
	return ""
}
