package storageapi

import (
	"strings"
	"testing"
)

func TestNamesSurviveTheURL(t *testing.T) {
	f := newFixture(t)
	for _, name := range all("a+b c", "100%", "a%2Fb", "q?x=1&y#z;", "dir/compose", "é/☃", `"{|}`, "o/copyTo/b/x/o/y") {
		f.run(put(name, name), holds(name, name))
	}
	f.run(
		step{call: "GET " + objects + "/a+b%20c?fields=name", status: 200, has: all(`{"name":"a+b c"}`)},
		step{call: "POST " + uploads + "?name=semi;colon", status: 200, has: all(`"name":"semi;colon"`)},
		step{call: "GET " + objects + "/..%2Fx", status: 404},
	)
}

func TestLists(t *testing.T) {
	f := newFixture(t)
	const list = "GET " + objects + "?fields=items/name,prefixes,nextPageToken"
	f.run(
		put("a", ""), put("b/", ""), put("b/c", ""), put("d", ""),
		step{call: list + "&delimiter=/&versions=true", status: 200, has: all(`{"items":[{"name":"a"},{"name":"d"}],"prefixes":["b/"]}`)},
		step{call: list + "&delimiter=/&prefix=b&includeTrailingDelimiter=True", status: 200, has: all(`{"items":[{"name":"b/"}],"prefixes":["b/"]}`)},
		step{call: list + "&startOffset=b/a&endOffset=d", status: 200, has: all(`{"items":[{"name":"b/c"}]}`)},
		step{call: list + "&matchGlob=**/c", status: 200, has: all(`{"items":[{"name":"b/c"}]}`)},
		step{call: list + "&maxResults=3", status: 200, lacks: all(`"d"`), save: `"nextPageToken":"(?P<PAGE>.*?)"`},
		step{call: list + "&pageToken=$PAGE", status: 200, has: all(`{"items":[{"name":"d"}]}`)},
		step{call: "POST " + objects + "\nX-HTTP-Method-Override: GET", body: "prefix=d&fields=items/name", status: 200, has: all(`{"items":[{"name":"d"}]}`)},
		step{call: "GET /b/data/o?prefix=none", status: 200, has: all(`{"kind":"storage#objects"}`)},
		step{call: list + "&maxResults=-1", status: 400},
		step{call: list + "&includeTrailingDelimiter=perhaps", status: 400},
	)
}

func TestPatchUpdateAndDelete(t *testing.T) {
	f := newFixture(t)
	const a = objects + "/a"
	f.run(
		putWith(`{"name": "a", "cacheControl": "no-cache", "contentLanguage": "de", "metadata": {"x": "1", "y": "2"}}`, "hello"),
		step{call: "PATCH " + a, body: `{"cacheControl": null, "customTime": "2020-01-02T03:04:05Z", "metadata": {"x": null, "z": 3}}`, status: 200,
			has: all(`"metadata":{"y":"2","z":"3"}`, `"metageneration":"2"`, `"generation":"$GEN"`, `"de"`, "2020-01-02T03:04:05.000Z"), lacks: all("cacheControl")},
		step{call: "POST " + a + "\nX-HTTP-Method-Override: PATCH\nContent-Encoding: gzip", body: zipped(`{"metadata": null}`), status: 200, lacks: all(`"metadata"`)},
		step{call: "PUT " + a, body: `{"contentType": "text/new", "metadata": {"k": "v"}}`, status: 200,
			has: all("text/new", `{"k":"v"}`), lacks: all("contentLanguage"), save: `"etag":"(?P<ETAG>.*?)"`},
		step{call: "PATCH " + a, body: `{"contentType": 1}`, status: 400, has: all("contentType")},
		step{call: "PATCH " + a, body: `{"metadata": {"k": []}}`, status: 400},
		step{call: "PATCH " + a, body: `{"customTime": "noon"}`, status: 400, has: all("customTime")},
		step{call: "PATCH " + a + "\nContent-Encoding: gzip", body: zipped(strings.Repeat(" ", maxJSONBytes+1)), status: 413},
		step{call: "PATCH " + a + "?ifMetagenerationMatch=1", status: 412},
		step{call: "DELETE " + a + "?ifGenerationNotMatch=$GEN", status: 412},
		step{call: "DELETE " + a + "\nIf-Match: other", status: 412},
		step{call: "DELETE " + a + "?generation=1", status: 404},
		step{call: "DELETE " + a + "\nIf-Match: $ETAG", status: 204},
		step{call: "DELETE " + a, status: 404},
	)
}

func TestComposeCopyAndMove(t *testing.T) {
	f := newFixture(t)
	const compose, from = "POST " + objects + "/joined/compose", "POST " + objects + "/a%2Fb"
	f.run(
		put("second", "lo"), putWith(`{"name": "a/b", "contentLanguage": "de"}`, "hel"),
		step{call: compose, body: `{"sourceObjects": [{"name": "a/b", "generation": $GEN}, {"name": "second"}], "destination": {"contentType": "text/x"}}`,
			status: 200, has: all(`"componentCount":2`, helloCRC32C, "text/x"), lacks: all("md5Hash")},
		holds("joined", "hello"),
		step{call: compose, body: `{"sourceObjects": [{"name": "a/b", "objectPreconditions": {"ifGenerationMatch": "0"}}]}`, status: 412},
		step{call: compose, body: `{"sourceObjects": [{"name": "a/b"}], "destination": {"crc32c": "AAAAAA=="}}`, status: 400},
		step{call: "POST " + objects + "/twice/compose", status: 200,
			body: `{"sourceObjects": [{"name": "joined"}, {"name": "joined"}], "destination": {"crc32c": "` + helloCRC32C + `", "md5Hash": "` + helloMD5 + `"}}`},
		step{call: compose, body: `{}`, status: 400},
		step{call: compose, body: `{"sourceObjects": [{"name": "joined"}, {"name": "second"}, {"name": "second"}], "deleteSourceObjects": true}`, status: 200},
		holds("joined", "hellololo"), absent("second"),

		step{call: from + "/copyTo/b/candor-lab/o/c?sourceGeneration=$GEN", body: `{"name": "c"}`, status: 200, has: all(`"bucket":"candor-lab"`, `"de"`)},
		step{call: from + "/rewriteTo/b/data/o/c", body: `{"contentType": "text/new"}`, status: 200,
			has: all(`"done":true`, `"totalBytesRewritten":"3"`, "text/new"), lacks: all(`"de"`)},
		step{call: from + "/rewriteTo/b/data/o/d", body: `{"storageClass": "nearline"}`, status: 200, has: all("NEARLINE", `"de"`)},
		step{call: from + "/rewriteTo/b/data/o/steps?maxBytesRewrittenPerCall=2", status: 200,
			has: all(`"done":false`, `"totalBytesRewritten":"2"`), save: `"rewriteToken":"(?P<TOKEN>.*?)"`},
		absent("steps"),
		step{call: from + "/rewriteTo/b/data/o/steps?rewriteToken=$TOKEN&fields=done,rewriteToken,resource/contentLanguage", status: 200,
			has: all(`{"done":true,"resource":{"contentLanguage":"de"}}`)},
		holds("steps", "hel"),
		step{call: from + "/rewriteTo/b/data/o/c?ifGenerationMatch=0", status: 412},
		step{call: from + "/copyTo/b/data/o/e?ifSourceGenerationMatch=1", status: 412},
		step{call: from + "/moveTo/o/c?ifGenerationMatch=0", status: 412},
		step{call: from + "/moveTo/o/e%2Ff?ifSourceGenerationMatch=$GEN", status: 200, has: all(`"name":"e/f"`, `"de"`)},
		holds("e/f", "hel"), absent("a/b"),
	)
}

func TestWhatIsNotAppliedIsRefusedByName(t *testing.T) {
	f := newFixture(t)
	const a = objects + "/a"
	f.run(put("a", "hello"))
	for name, s := range map[string]step{
		"predefinedAcl":         {call: "POST " + uploads + "?name=a&predefinedAcl=publicRead"},
		"kmsKeyName":            {call: "POST " + uploads + "?name=a&uploadType=resumable", body: `{"kmsKeyName": "secret"}`},
		"destinationKmsKeyName": {call: "POST " + a + "/rewriteTo/b/data/o/a?destinationKmsKeyName=secret"},
		"X-Goog-Encryption-Key": {call: "POST " + uploads + "?name=a\nX-Goog-Encryption-Key: secret"},
		"softDeleted":           {call: "GET " + objects + "?softDeleted=true"},
		"temporaryHold":         {call: "PATCH " + a, body: `{"temporaryHold": true}`},
		"retention":             {call: "POST " + a + "/compose", body: `{"destination": {"retention": {"mode": "Locked"}}}`},
		"acl":                   {call: "PUT " + a, body: `{"acl": [{"entity": "allUsers"}]}`},
		"storageClass":          {call: "PATCH " + a, body: `{"storageClass": "TAPE"}`},
		"/o/a/acl":              {call: "GET " + a + "/acl"},
		"/b/data/iam":           {call: "GET /storage/v1/b/data/iam"},
		"DELETE /storage/v1/b":  {call: "DELETE /storage/v1/b/data"},
		"serve --bucket":        {call: "POST /storage/v1/b", body: `{"name": "unmapped"}`},
	} {
		s.status = 400
		s.has = all(name, `"reason":"notImplemented"`)
		s.lacks = all("secret")
		f.run(s)
	}
	f.run(step{call: "GET " + a + "?softDeleted=False&projection=full&userProject=p&prettyPrint=false&autoPaginate=false", status: 200, has: all(`"metageneration":"1"`, helloMD5)})
}

func TestFields(t *testing.T) {
	const whole = `{"kind":"k","items":[{"name":"n","metadata":{"x":"1","y":"2"}}]}`
	for fields, want := range map[string]string{
		"":                                  whole,
		"*":                                 whole,
		"kind,unknown":                      `{"kind":"k"}`,
		"items(name, metadata/x) ,kind":     `{"kind":"k","items":[{"name":"n","metadata":{"x":"1"}}]}`,
		"items/metadata/x,items/metadata/y": `{"items":[{"metadata":{"x":"1","y":"2"}}]}`,
		"items/name,items,kind":             whole,
		"items/*/y":                         `{"items":[{"name":"n","metadata":{"y":"2"}}]}`,
		"items(":                            "refused",
		"a,,b":                              "refused",
		"a)":                                "refused",
		strings.Repeat("a/", 9999) + "a":    "refused",
	} {
		got := "refused"
		if selected, err := parseFields(fields); err == nil {
			list := &objectList{Kind: "k", Items: []*objectResource{{Name: "n", Metadata: map[string]string{"x": "1", "y": "2"}}}}
			got = string(must(encode(list, selected)))
		}
		if got != want {
			t.Errorf("fields=%.50s gives %s, not %s", fields, got, want)
		}
	}
}

func TestOnlyChangesOfObjectsAreAudited(t *testing.T) {
	f := newFixture(t)
	f.run(
		put("a", "hello"), holds("a", "hello"),
		step{call: "GET " + objects + "/a", status: 200},
		step{call: "PATCH " + objects + "/a?fields=size", body: `{"contentType": "text/plain"}`, status: 200},
		step{call: "POST " + objects + "/a/rewriteTo/b/v1/o/b", status: 200},
		step{call: "POST " + objects + "/a/moveTo/o/c", status: 200},
		step{call: "DELETE " + objects + "/a", status: 404},
		step{call: "DELETE " + objects + "/c", status: 204},
		step{call: "POST " + uploads + "?uploadType=resumable&name=d", status: 200, save: `Location: http://[^/]+(?P<URI>\S+)`},
		step{call: "PUT $URI\nContent-Range: bytes */*", status: 308},
		step{call: "PUT $URI", body: "hello", status: 200},
	)
	want := `ada objects.insert gs://data/a
ada objects.patch gs://data/a
ada objects.rewrite gs://v1/b from gs://data/a
ada objects.move gs://data/c from gs://data/a
ada objects.delete gs://data/c
ada objects.resume gs://data/d`
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if got := strings.Join(f.audited, "\n"); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAQueryIsLimited(t *testing.T) {
	newFixture(t).run(
		step{call: "GET " + objects + "?a=" + strings.Repeat("a", maxQueryBytes-2), status: 200},
		step{call: "GET " + objects + "?a=" + strings.Repeat("a", maxQueryBytes-1), status: 400, has: all("a query may have")},
		step{call: "GET " + objects + "?fields=" + strings.Repeat("a", maxFieldsBytes), status: 200},
		step{call: "GET " + objects + "?fields=" + strings.Repeat("a", maxFieldsBytes+1), status: 400, has: all("fields may have")},
	)
}
