package model

// KubernetesPool is a namespace of a Kubernetes cluster.
type KubernetesPool struct {
	Kubeconfig string `json:"kubeconfig,omitempty"` // a path on each server
	InCluster  bool   `json:"inCluster,omitempty"`  // use the service account of the server's own pod
	Namespace  string `json:"namespace"`
	Image      string `json:"image"` // in which scripts run

	FetchImage string `json:"fetchImage,omitempty"` // downloads the agent; by default, Image
	ServerURL  string `json:"serverUrl,omitempty"`  // where pods reach Candor; by default, --advertise-url

	ImagePullSecrets []string          `json:"imagePullSecrets,omitempty"`
	NodeSelector     map[string]string `json:"nodeSelector,omitempty"`
	Tolerations      []string          `json:"tolerations,omitempty"` // the keys of taints
	RunAsUser        int64             `json:"runAsUser,omitempty"`   // 0: each image's own user
	EnforceMemory    bool              `json:"enforceMemory,omitempty"`
	// GPUTypeLabel is the label of nodes whose value is their accelerator type.
	GPUTypeLabel string `json:"gpuTypeLabel,omitempty"`
	// GangTimeout is how long part of a gang may hold pods while the rest cannot be scheduled.
	GangTimeout Duration `json:"gangTimeout,omitzero"`

	// Buckets and NFS name the PersistentVolumeClaim for a BUCKET[/DIR] or a SERVER:/PATH.
	Buckets map[string]string `json:"buckets,omitempty"`
	NFS     map[string]string `json:"nfs,omitempty"`
}
