package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/clusterfile"
)

// A pod whose images are on its project's registries gets a pull secret of its own name. The
// secret is created before the pod and deleted before it, so the pod's row covers both. No
// container mounts it.

// Logins are where a Reconciler finds the projects' registries and their passwords.
type Logins struct {
	// Config returns the cluster file as it is now.
	Config func() *model.ClusterConfig
	// OpenSecret is vault.Vault.Open.
	OpenSecret func(ctx context.Context, name string) (value []byte, found bool, err error)
}

// loginError says why a pod cannot have its pull secret, where trying again would not help.
type loginError struct{ error }

// registryLogin is an entry of Docker's config.json.
type registryLogin struct {
	Auth []byte `json:"auth"` // USERNAME:PASSWORD
}

// pullSecret makes the secret for a pod's sidecars. It returns nil if the project has a login for none of them.
func (l Logins) pullSecret(ctx context.Context, projectName string, pod *corev1.Pod) (*corev1.Secret, error) {
	project := l.Config().Project(projectName)
	byHost := map[string]registryLogin{}
	for _, c := range pod.Spec.Containers {
		registry, hasLogin := clusterfile.RegistryFor(project, c.Image)
		if !hasLogin || c.Name == agentContainer {
			continue
		}
		password, found, err := l.OpenSecret(ctx, registry.PasswordVersion())
		switch {
		case errors.Is(err, model.FailedPrecondition):
			return nil, loginError{err}
		case err != nil:
			return nil, err
		case !found:
			return nil, loginError{fmt.Errorf("secret %s does not exist", registry.PasswordVersion())}
		}
		byHost[clusterfile.HostOf(c.Image)] = registryLogin{Auth: append([]byte(registry.Username+":"), password...)}
	}
	if len(byHost) == 0 {
		return nil, nil
	}
	config, _ := json.Marshal(map[string]any{"auths": byHost}) // Plain data cannot fail.
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Labels: pod.Labels},
		Type:       corev1.SecretTypeDockerConfigJson,
		Data:       map[string][]byte{corev1.DockerConfigJsonKey: config},
	}, nil
}

// createWithLogins creates a pod, and first its pull secret if it needs one.
func (l Logins) createWithLogins(ctx context.Context, c *client, project string, pod *corev1.Pod) (*corev1.Pod, error) {
	secret, err := l.pullSecret(ctx, project, pod)
	if err != nil {
		return nil, err
	}
	if secret != nil {
		if err := c.replaceSecret(ctx, secret); err != nil {
			return nil, explainRefusedSecret(err)
		}
		pod.Spec.ImagePullSecrets = slices.Insert(pod.Spec.ImagePullSecrets, 0, corev1.LocalObjectReference{Name: secret.Name})
	}
	return c.create(ctx, pod, false)
}

func explainRefusedSecret(err error) error {
	if !apierrors.IsForbidden(err) || isOverQuota(err) {
		return err
	}
	return loginError{fmt.Errorf("the server's role must let it create and delete secrets, for the project's registries: %w", err)}
}

// mayHavePullSecret is also true for a pod that was never seen, since its secret may have been created without it.
func (p *pod) mayHavePullSecret() bool {
	return p.seen == nil || slices.Contains(p.seen.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: p.Name})
}
