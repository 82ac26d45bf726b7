package storageapi

import (
	"cmp"
	"slices"
	"strings"

	storage "google.golang.org/api/storage/v1"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

const (
	location     = "LOCAL"
	locationType = "region"
	// bucketMetageneration never changes, since a bucket has no settings.
	bucketMetageneration = 1
)

func (r *request) bucketResource(name string) *storage.Bucket {
	return &storage.Bucket{
		Kind: "storage#bucket", Id: name, Name: name, SelfLink: r.origin + jsonPrefix + "/b/" + escape(name),
		Location: location, LocationType: locationType, StorageClass: defaultClass,
		Metageneration: bucketMetageneration, Etag: etagOf(buckets.Object{Metageneration: bucketMetageneration}),
		// This tells clients that objects have no ACLs.
		IamConfiguration: &storage.BucketIamConfiguration{
			BucketPolicyOnly:         &storage.BucketIamConfigurationBucketPolicyOnly{Enabled: true},
			UniformBucketLevelAccess: &storage.BucketIamConfigurationUniformBucketLevelAccess{Enabled: true},
			PublicAccessPrevention:   "enforced",
		},
	}
}

func (a *API) getBucket(r *request) (any, error) {
	conditions, err := r.conditions()
	switch match, notMatch := conditions.MetagenerationMatch, conditions.MetagenerationNotMatch; {
	case err != nil:
		return nil, err
	case match != nil && *match != bucketMetageneration:
		return nil, refuse(notMet, "a precondition does not hold: the metageneration is %d", bucketMetageneration)
	case notMatch != nil && *notMatch == bucketMetageneration:
		return nil, refuse(notModified, "the metageneration is still %d", bucketMetageneration)
	}
	return r.bucketResource(r.bucket.Name()), nil
}

// listBuckets lists those that the caller may use. Of the projects' own buckets, it has
// those that the project in question may use.
func (a *API) listBuckets(r *request) (any, error) {
	p := parameters{Values: r.query}
	pageSize := p.pageSize()
	config := a.Config()
	names := a.Buckets.Names()
	for _, entry := range config.Project(cmp.Or(r.caller.Project, p.Get("project"))).Buckets() {
		names = append(names, model.BucketOf(entry))
	}
	slices.Sort(names)
	page := &storage.Buckets{Kind: "storage#buckets"}
	for _, name := range slices.Compact(names) {
		_, refused := r.caller.BucketAccess(config, name)
		isAsked := strings.HasPrefix(name, p.Get("prefix")) && name > p.Get("pageToken")
		if refused != nil || !isAsked || !a.isServed(name) {
			continue
		}
		if len(page.Items) == pageSize {
			page.NextPageToken = page.Items[pageSize-1].Name
			break
		}
		page.Items = append(page.Items, r.bucketResource(name))
	}
	return page, p.err
}

// insertBucket serves the programs that make sure of their bucket by creating it.
func (a *API) insertBucket(r *request) (any, error) {
	var asked struct{ Name string }
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	if asked.Name == "" {
		return nil, refuse(missingValue, "the request names no bucket")
	}
	if _, err := r.caller.BucketAccess(a.Config(), asked.Name); err != nil {
		return nil, err
	}
	if a.isServed(asked.Name) {
		return nil, refuse(conflict, "the bucket %s exists already, and you may use it", asked.Name)
	}
	return nil, unsupported("creating buckets; an admin maps one to a folder with serve --bucket")
}

func (a *API) getLayout(r *request) (any, error) {
	return &storage.BucketStorageLayout{
		Kind: "storage#storageLayout", Bucket: r.bucket.Name(), Location: location, LocationType: locationType,
		HierarchicalNamespace: &storage.BucketStorageLayoutHierarchicalNamespace{ForceSendFields: []string{"Enabled"}},
	}, nil
}

var ruleOfPermission = map[string]trust.Rule{
	"storage.buckets.get":    trust.ReadObjects,
	"storage.objects.get":    trust.ReadObjects,
	"storage.objects.list":   trust.ReadObjects,
	"storage.objects.create": trust.WriteObjects,
	"storage.objects.update": trust.WriteObjects,
	"storage.objects.move":   trust.WriteObjects,
	"storage.objects.delete": trust.WriteObjects,
}

func (a *API) testPermissions(r *request) (any, error) {
	held := slices.DeleteFunc(r.query["permissions"], func(permission string) bool {
		rule, known := ruleOfPermission[permission]
		return !known || r.caller.Check(rule, "") != nil
	})
	return &storage.TestIamPermissionsResponse{Kind: "storage#testIamPermissionsResponse", Permissions: held}, nil
}

// listManagedFolders finds none. gcloud asks whenever it copies or removes a tree.
func (a *API) listManagedFolders(*request) (any, error) {
	return &storage.ManagedFolders{Kind: "storage#managedFolders"}, nil
}

func (a *API) getManagedFolder(*request) (any, error) {
	return nil, refuse(notFound, "Candor's storage has no managed folders")
}
