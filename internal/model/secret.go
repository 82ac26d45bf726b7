package model

import "time"

// Secret describes a secret without its value. A value leaves the server only in
// the assignment of a task that names the secret.
type Secret struct {
	Name       string    `json:"name"`    // projects/P/secrets/ID
	Version    int       `json:"version"` // the latest
	UpdateTime time.Time `json:"updateTime"`
}
