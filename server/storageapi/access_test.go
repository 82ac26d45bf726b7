package storageapi

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/candor-batch/candor/internal/control/trust"
)

func TestEveryRouteChecksItsCaller(t *testing.T) {
	f := newFixture(t)
	prefixes := map[*route]string{downloadRoute: downloadPrefix, uploadRoute: uploadPrefix}
	for _, rt := range jsonRoutes {
		prefixes[rt] = jsonPrefix
	}
	variables := regexp.MustCompile(`\{\w+\}`)
	for rt, prefix := range prefixes {
		call := strings.Replace(variables.ReplaceAllString(rt.pattern, "data"), " ", " "+prefix, 1)
		f.run(
			step{call: call, as: "nobody", status: 401, has: all("Www-Authenticate")},
			step{call: call, as: "agent", status: 403},
			step{call: call, as: "outage", status: 503, has: all("Retry-After")},
		)
		if strings.Contains(rt.pattern, "{bucket}") {
			f.run(step{call: call, as: "other", status: 403, has: all("allow.buckets")})
		}
		if isRead := strings.HasPrefix(call, "GET"); isRead != (rt.rule == trust.ReadObjects) {
			t.Errorf("%s has the rule %q", rt.operation, rt.rule)
		} else if !isRead {
			f.run(step{call: call, as: "viewer", status: 403, has: all("submitter")})
		}
	}
}

func TestAProjectSeesOnlyItsPartOfABucket(t *testing.T) {
	f := newFixture(t)
	f.run(
		put("open/a", "a"), put("opener", "b"),
		step{call: "GET /data/open/a", as: "part", status: 200},
		step{call: "GET /data/opener", as: "part", status: 403, has: all("AccessDenied", "allow.buckets")},
		step{call: "GET " + objects, as: "part", status: 200, has: all("open/a"), lacks: all("opener")},
		step{call: "POST " + objects + "/opener/copyTo/b/candor-part/o/b", as: "part", status: 403},
		step{call: "POST " + objects + "/open%2Fa/copyTo/b/candor-other/o/b", as: "other", status: 403},
		step{call: "POST " + objects + "/open%2Fa/moveTo/o/b", as: "part", status: 403},
	)
}

func TestOthersCannotTellWhichBucketsExist(t *testing.T) {
	f := newFixture(t)
	dated := regexp.MustCompile("Date: .*")
	for _, s := range []step{
		{call: "GET /storage/v1/b/NAME"},
		{call: "GET /NAME/a"},
		{call: "GET /NAME/a\nHost: storage.googleapis.com"},
		{call: "POST /storage/v1/b", body: `{"name": "NAME"}`},
	} {
		answerFor := func(name string) string {
			status, answer := f.send(step{call: strings.ReplaceAll(s.call, "NAME", name), body: strings.ReplaceAll(s.body, "NAME", name), as: "other"})
			return fmt.Sprint(status, strings.ReplaceAll(dated.ReplaceAllString(answer, ""), name, "NAME"))
		}
		if existing, missing := answerFor("data"), answerFor("nada"); existing != missing {
			t.Errorf("%s: %s\ndiffers from %s", s.call, existing, missing)
		}
	}
}

func TestBuckets(t *testing.T) {
	f := newFixture(t)
	const list = "GET /storage/v1/b?project=lab&fields=items/name,nextPageToken"
	const test = "GET /storage/v1/b/data/iam/testPermissions?permissions=storage.objects.get&permissions=storage.objects.create&permissions=storage.buckets.delete"
	f.run(
		step{call: list + "&maxResults=2", status: 200, has: all(`[{"name":"candor-lab"},{"name":"data"}],"nextPageToken":"data"`)},
		step{call: list + "&pageToken=data", status: 200, has: all(`[{"name":"metrics"},{"name":"v1"}]}`)},
		step{call: list + "&prefix=d", status: 200, has: all(`[{"name":"data"}]}`)},
		step{call: list, as: "other", status: 200, has: all(`[{"name":"candor-other"}]}`)},
		step{call: "GET /storage/v1/b/data", as: "task", status: 200, has: all(`"kind":"storage#bucket"`, `"storageClass":"STANDARD"`)},
		step{call: "GET /storage/v1/b/data?fields=name,iamConfiguration/bucketPolicyOnly,labels/a,cors/origin", status: 200,
			has: all(`{"iamConfiguration":{"bucketPolicyOnly":{"enabled":true}},"name":"data"}`)},
		step{call: "GET /storage/v1/b/data?ifMetagenerationMatch=2", status: 412},
		step{call: "GET /storage/v1/b/unmapped", status: 404, has: all("serve --bucket")},
		step{call: "GET /storage/v1/b/data/storageLayout", status: 200, has: all(`"hierarchicalNamespace":{"enabled":false}`)},
		step{call: "GET /storage/v1/b/data/managedFolders/a%2F", status: 404},
		step{call: "POST /storage/v1/b?project=lab", body: `{"name": "data"}`, status: 409},
		step{call: test, status: 200, has: all(`["storage.objects.get","storage.objects.create"]`)},
		step{call: test, as: "viewer", status: 200, has: all(`["storage.objects.get"]`)},
	)
}

func TestBucketsLiveBesideTheOtherRoutes(t *testing.T) {
	f := newFixture(t)
	const storageHost, googleClient = "\nHost: storage.googleapis.com", "\nX-Goog-Api-Client: gl-go"
	another, noRoute, object := all("another route"), all("404 page not found"), all(content("object"))
	f.run(
		step{call: "POST /upload/storage/v1/b/v1/o?name=projects/p", body: "object", status: 200},
		step{call: "POST /upload/storage/v1/b/metrics/o?name=a", body: "object", status: 200},
		step{call: "GET /v1/projects/p" + googleClient, status: 200, has: another},
		step{call: "GET /v1/projects/p" + storageHost, status: 200, has: object},
		step{call: "GET /v1/projects/p\nForwarded: host=storage.googleapis.com", status: 200, has: object},
		step{call: "GET /metrics", status: 200, has: another},
		step{call: "GET /metrics/a", status: 200, has: object},
		step{call: "GET /metrics/a" + storageHost, as: "other", status: 403},
		step{call: "GET /\nHost: storage.example.com", status: 200, has: another},
		step{call: "GET /v2/entries\nHost: storage.example.com", status: 200, has: another},
		step{call: "GET /v2/nothing" + googleClient, status: 404, has: noRoute},
		step{call: "GET /nothing/at/all", status: 404, has: noRoute},
		step{call: "GET /unmapped/a" + googleClient, status: 404, has: all("NoSuchBucket")},
		step{call: "GET /candor-other/a", status: 403, has: all("AccessDenied")},
	)
}

func TestOneHolderGetsHalfOfTheSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter("transfers", 4)
		var releases []func()
		for _, c := range []struct{ holder, refusal string }{
			{"a", ""}, {"a", ""}, {"a", "you have 2 transfers"}, {"b", ""}, {"c", ""}, {"d", "overloaded"},
		} {
			release, err := l.acquire(t.Context(), c.holder)
			if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
				t.Fatalf("%s: got %v, want %q", c.holder, err, c.refusal)
			}
			if err == nil {
				releases = append(releases, release)
			}
		}
		go func() { must(l.acquire(context.Background(), "a"))() }()
		synctest.Wait()
		for _, release := range releases {
			release()
		}
		synctest.Wait()
		if len(l.shares) != 0 {
			t.Errorf("%d holders are left", len(l.shares))
		}
	})
}

func TestTransfersDoNotHoldUpOtherCalls(t *testing.T) {
	f := newFixture(t)
	f.run(put("a", "hello"))
	if !f.api.transfers.all.TryAcquire(maxTransfers) {
		t.Fatal("an upload has kept its slot")
	}
	f.run(step{call: "GET " + objects + "/a", status: 200}, step{call: "DELETE " + objects + "/a", status: 204})
}
