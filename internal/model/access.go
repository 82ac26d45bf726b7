package model

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// Project is the settings of a project. TaskUser and Allow are for the jobs of its non-admins.
type Project struct {
	Name string `json:"name"`
	// TaskUser is whom they run as on own nodes. By default it is a user id of the project's own.
	TaskUser string `json:"taskUser,omitempty"`
	Allow    Allow  `json:"allow,omitzero"`
	// MaxLogGiB is the budget for the stored logs of all its jobs. Zero means the default.
	MaxLogGiB float64 `json:"maxLogGib,omitempty"`
	// MaxStorageGiB limits the project's own bucket. Zero leaves it to the disk's reserve.
	MaxStorageGiB float64    `json:"maxStorageGib,omitempty"`
	Registries    []Registry `json:"registries,omitempty"`
	// Accounts are the values of the label account that tools are told of before any job has had them.
	Accounts []string `json:"accounts,omitempty"`
}

// Registry is the login with which a project's jobs pull the images of one host.
type Registry struct {
	Host     string `json:"host"` // in lower case, with its port if images name one
	Username string `json:"username"`
	// Password names a secret: projects/P/secrets/ID, with or without /versions/V.
	Password string `json:"password"`
}

// PasswordVersion names the version of the secret that holds the password.
func (r Registry) PasswordVersion() string {
	if namesVersion := strings.Count(r.Password, "/") > 3; namesVersion {
		return r.Password
	}
	return r.Password + "/versions/latest"
}

// Allow is what a non-admin's job may name. "*" stands for all of a kind.
type Allow struct {
	Buckets           []string `json:"buckets,omitempty"` // BUCKET or BUCKET/DIR
	Secrets           []string `json:"secrets,omitempty"` // an id, or projects/P/secrets/ID
	HostPaths         []string `json:"hostPaths,omitempty"`
	NFS               []string `json:"nfs,omitempty"`   // SERVER:/PATH
	Disks             []string `json:"disks,omitempty"` // existing disks, snapshots and the images of data disks
	ServiceAccounts   []string `json:"serviceAccounts,omitempty"`
	InstanceTemplates []string `json:"instanceTemplates,omitempty"`
	Topics            []string `json:"topics,omitempty"` // beside the project's own
	Privileged        bool     `json:"privileged,omitempty"`
	// ContainerRoot lets containers on own nodes run as their image's user, or as any that they name.
	ContainerRoot bool `json:"containerRoot,omitempty"`
}

// Permission is something that a job uses, and that its project's Allow must have.
type Permission struct {
	List string `json:"list"`           // the field of Allow, as the cluster file spells it
	Name string `json:"name,omitempty"` // empty if the field is a switch, as AllowPrivileged is
}

// IsSwitch reports whether the permission is a field that is true or false, and not an entry of a list.
func (p Permission) IsSwitch() bool { return p.List == AllowPrivileged || p.List == AllowContainerRoot }

// Forbidden is why a job that was accepted may no longer start tasks.
type Forbidden struct {
	Lacks []Permission
	// PoolChanged says that the job was checked for pods, and that its pool now makes VMs.
	PoolChanged bool
	// OwnerRevoked says that the job is not confined, and that its owner is no longer an admin.
	OwnerRevoked bool
	// UnixUserRevoked says that no token has the job's Unix user any more.
	UnixUserRevoked bool
}

// The fields of Allow.
const (
	AllowBuckets           = "buckets"
	AllowSecrets           = "secrets"
	AllowHostPaths         = "hostPaths"
	AllowNFS               = "nfs"
	AllowDisks             = "disks"
	AllowServiceAccounts   = "serviceAccounts"
	AllowInstanceTemplates = "instanceTemplates"
	AllowTopics            = "topics"
	AllowPrivileged        = "privileged"
	AllowContainerRoot     = "containerRoot"
)

// AllowFields lists the fields of Allow, as the cluster file spells them.
func AllowFields() []string {
	return []string{
		AllowBuckets, AllowSecrets, AllowHostPaths, AllowNFS, AllowDisks, AllowServiceAccounts,
		AllowInstanceTemplates, AllowTopics, AllowPrivileged, AllowContainerRoot,
	}
}

// Project returns a project's rules. One that the cluster file does not name is allowed nothing.
func (c *ClusterConfig) Project(name string) Project {
	if at := slices.IndexFunc(c.Projects, func(p Project) bool { return p.Name == name }); at >= 0 {
		return c.Projects[at]
	}
	return Project{Name: name}
}

// Issuer is a source of OpenID Connect tokens that Candor trusts.
type Issuer struct {
	Name     string      `json:"name"`
	URL      string      `json:"url"`
	Audience string      `json:"audience"`
	Rules    []ClaimRule `json:"rules"` // the first that matches counts
}

// ClaimRule gives rights to the tokens whose claims all match. "*" matches any text.
type ClaimRule struct {
	Claims  map[string]string `json:"claims"`
	Project string            `json:"project"`
	Role    string            `json:"role"`
}

// Token is an API token without its secret.
type Token struct {
	ID         int64     `json:"id"`
	User       string    `json:"user"`
	Role       string    `json:"role"`
	Project    string    `json:"project,omitempty"`  // the one that it is good for; empty for all
	UnixUser   string    `json:"unixUser,omitempty"` // whom its jobs run as on own nodes
	CreateTime time.Time `json:"createTime"`
	ExpireTime time.Time `json:"expireTime,omitzero"`
}

// Grantor is where a caller's rights come from: the id of a stored Token, one of the values
// below, or a lower one that stands for an issuer's rule. A job keeps its submitter's, and
// its tasks' tokens work only while that one holds.
type Grantor int64

// The grantors that are no stored token.
const (
	NoGrantor  Grantor = 0
	FirstAdmin Grantor = -1
)

// Grantor is a fingerprint of one of the issuer's rules, which changes if the rule does.
func (i Issuer) Grantor(rule ClaimRule) Grantor {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", i.URL, i.Audience, rule.Claims, rule.Project, rule.Role))
	return FirstAdmin - 1 - Grantor(binary.BigEndian.Uint64(sum[:])>>2)
}

// MaxAuditDetailBytes bounds the Detail of an entry of the audit log.
const MaxAuditDetailBytes = 4 << 10

// AuditEntry is a change that an admin has made, or anyone's cancel or deletion of a job.
type AuditEntry struct {
	Number int64     `json:"number"`
	Time   time.Time `json:"time"`
	User   string    `json:"user"`
	Action string    `json:"action"` // an operation of openapi.yaml
	Target string    `json:"target"`
	Detail string    `json:"detail,omitempty"`
}

// Covers reports whether a list has a name, or a folder that the name lies in.
func Covers(allowed []string, name string) bool {
	name = path.Clean(name)
	return slices.ContainsFunc(allowed, func(entry string) bool {
		folder := path.Clean(entry)
		isInside := strings.HasPrefix(name, strings.TrimSuffix(folder, "/")+"/")
		return entry == "*" || name == folder || isInside
	})
}
