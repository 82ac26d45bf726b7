package clusterfile

import (
	"maps"
	"math"
	"slices"

	"github.com/distribution/reference"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

var (
	namespaceForm  = syntax.Pattern(`[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`, "the name of a Kubernetes namespace")
	objectNameForm = syntax.Pattern(`[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?`, "the name of a Kubernetes object")
	bucketPathForm = syntax.Pattern(`[a-z0-9][\w.-]*(/.*)?`, "BUCKET or BUCKET/DIR")
	imageForm      = syntax.Form{Words: "the name of an image, such as debian:12", Matches: func(text string) bool {
		_, err := reference.ParseDockerRef(text)
		return err == nil
	}}
	serverURLForm = syntax.Form{Words: "a URL, such as http://candor.candor:8080", Matches: func(text string) bool {
		_, ok := parseBaseURL(text)
		return ok
	}}
)

func (r *reader) kubernetes(k *model.KubernetesPool) decoder {
	return r.object(
		field{"kubeconfig", name(&k.Kubeconfig)},
		field{"inCluster", scalar(&k.InCluster, (*syntax.Node).AsBool)},
		field{"namespace", name(&k.Namespace)},
		field{"image", name(&k.Image)},
		field{"fetchImage", name(&k.FetchImage)},
		field{"serverUrl", name(&k.ServerURL)},
		field{"imagePullSecrets", list(r, &k.ImagePullSecrets, name)},
		field{"nodeSelector", entries(r, &k.NodeSelector, verbatim, (*syntax.Node).AsText)},
		field{"tolerations", list(r, &k.Tolerations, name)},
		field{"runAsUser", scalar(&k.RunAsUser, func(n *syntax.Node) (int64, error) { return n.AsInt(math.MaxInt32) })},
		field{"enforceMemory", scalar(&k.EnforceMemory, (*syntax.Node).AsBool)},
		field{"gpuTypeLabel", name(&k.GPUTypeLabel)},
		field{"gangTimeout", scalar(&k.GangTimeout, asDuration)},
		field{"buckets", entries(r, &k.Buckets, verbatim, asName)},
		field{"nfs", entries(r, &k.NFS, verbatim, asName)},
	)
}

func (c *checker) kubernetes(at string, k *model.KubernetesPool) {
	if k.InCluster == (k.Kubeconfig != "") && !c.LostWithin(at+".inCluster") {
		c.Failf(at+".kubeconfig", "give either this, a path on the server, or inCluster: true")
	}
	c.Required(at+".namespace", k.Namespace, namespaceForm)
	c.Required(at+".image", k.Image, imageForm)
	c.Optional(at+".fetchImage", k.FetchImage, imageForm)
	c.Optional(at+".serverUrl", k.ServerURL, serverURLForm)
	c.Optional(at+".gpuTypeLabel", k.GPUTypeLabel, jobspec.KeyForm)
	each(at+".imagePullSecrets", k.ImagePullSecrets, func(at, secret string) { c.Required(at, secret, objectNameForm) })
	each(at+".tolerations", k.Tolerations, func(at, key string) { c.Required(at, key, jobspec.KeyForm) })
	for _, key := range slices.Sorted(maps.Keys(k.NodeSelector)) {
		c.Required(syntax.Join(at+".nodeSelector", key), key, jobspec.KeyForm)
	}
	if k.RunAsUser < 0 {
		c.Failf(at+".runAsUser", "must be a user id, from 1 to %d", math.MaxInt32)
	}
	if k.GangTimeout < 0 {
		c.Failf(at+".gangTimeout", "must not be negative")
	}
	c.volumeClaims(at+".buckets", k.Buckets, bucketPathForm)
	c.volumeClaims(at+".nfs", k.NFS, exportForm)
}

// volumeClaims checks a map from the sources of volumes to the names of PersistentVolumeClaims.
func (c *checker) volumeClaims(at string, claims map[string]string, source syntax.Form) {
	for _, key := range slices.Sorted(maps.Keys(claims)) {
		c.Required(syntax.Join(at, key), key, source)
		c.Required(syntax.Join(at, key), claims[key], objectNameForm)
	}
}
