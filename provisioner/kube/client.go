package kube

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/version"
)

const callTimeout = 30 * time.Second

// address is a namespace, and how it is reached. An empty kubeconfig means inCluster.
type address struct{ kubeconfig, namespace string }

func addressOf(pool model.Pool) address {
	return address{pool.Kubernetes.Kubeconfig, pool.Kubernetes.Namespace}
}

// scheme has the core types alone, and only once they are needed. That of the whole
// clientset would slow the start of every command.
var scheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	_ = corev1.AddToScheme(s) // it only registers types
	return s
})

// client calls one namespace.
type client struct {
	rest      *rest.RESTClient
	namespace string
}

func connect(at address) (*client, error) {
	config, err := at.config()
	if err != nil {
		return nil, err
	}
	config.APIPath = "/api"
	config.GroupVersion = &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme()).WithoutConversion()
	config.UserAgent = "candor/" + version.String()
	config.WarningHandler = rest.NoWarnings{}
	config.QPS = 100
	config.Burst = 200
	calls, err := rest.RESTClientFor(config)
	return &client{calls, at.namespace}, err
}

// config reads the kubeconfig that the pool names. It never falls back on another, such as ~/.kube/config.
func (at address) config() (*rest.Config, error) {
	if at.kubeconfig == "" {
		return rest.InClusterConfig()
	}
	path, err := filepath.Abs(at.kubeconfig)
	if err != nil {
		return nil, err
	}
	file, err := clientcmd.LoadFromFile(path)
	if err == nil {
		err = clientcmd.ResolveLocalPaths(file)
	}
	if err != nil {
		return nil, fmt.Errorf("read its kubeconfig on the server: %w", err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("its kubeconfig, %s, has no current context with a server", path)
	}
	return config, err
}

func (c *client) create(ctx context.Context, pod *corev1.Pod, dryRun bool) (*corev1.Pod, error) {
	request := c.rest.Post().Namespace(c.namespace).Resource("pods").Timeout(callTimeout).Body(pod)
	if dryRun {
		request = request.Param("dryRun", metav1.DryRunAll)
	}
	made := &corev1.Pod{}
	return made, request.Do(ctx).Into(made)
}

// replaceSecret creates a secret. One that is left from an earlier try may have an outdated password.
func (c *client) replaceSecret(ctx context.Context, secret *corev1.Secret) error {
	create := func() error {
		return c.rest.Post().Namespace(c.namespace).Resource("secrets").Timeout(callTimeout).Body(secret).Do(ctx).Error()
	}
	if err := create(); !apierrors.IsAlreadyExists(err) {
		return err
	}
	if err := c.delete(ctx, "secrets", secret.Name); err != nil {
		return err
	}
	return create()
}

// deletePod deletes a pod, and first its pull secret if it may have one.
func (c *client) deletePod(ctx context.Context, name string, withSecret bool) error {
	if withSecret {
		// A role without the right to delete secrets is one that has created none.
		if err := c.delete(ctx, "secrets", name); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return c.delete(ctx, "pods", name)
}

// delete overrides a job's own grace period. Candor deletes only pods that are idle, or whose
// tasks it has given up and may already run elsewhere.
func (c *client) delete(ctx context.Context, resource, name string) error {
	options := &metav1.DeleteOptions{GracePeriodSeconds: new(terminationSeconds(model.DefaultGracePeriod))}
	err := c.rest.Delete().Namespace(c.namespace).Resource(resource).Name(name).Body(options).Timeout(callTimeout).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// subscription selects some objects to watch, and has the functions that hear of them.
type subscription struct {
	resource       string
	kind           runtime.Object
	labels, fields string
	changed        func(object any, gone bool)
	failed         func(error) // may be nil
}

// informer lists some objects and watches them, and lists them again when the watch has expired.
func (c *client) informer(s subscription) cache.Controller {
	parameters := runtime.NewParameterCodec(scheme())
	request := func(options metav1.ListOptions) *rest.Request {
		options.LabelSelector, options.FieldSelector = s.labels, s.fields
		return c.rest.Get().Namespace(c.namespace).Resource(s.resource).VersionedParams(&options, parameters)
	}
	noted := func(err error) error {
		if err != nil && s.failed != nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			s.failed(err)
		}
		return err
	}
	_, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: s.kind,
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.ResourceVersion = "" // A stale list would make a running pod look deleted.
				list, err := request(options).Timeout(callTimeout).Do(ctx).Get()
				return list, noted(err)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.Watch = true
				changes, err := request(options).Watch(ctx)
				return changes, noted(err)
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { s.changed(object, false) },
			UpdateFunc: func(_, object any) { s.changed(object, false) },
			DeleteFunc: func(object any) {
				if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
					object = missed.Obj
				}
				s.changed(object, true)
			},
		},
	})
	return controller
}
