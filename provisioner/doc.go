// Package provisioner gets machines for jobs and gives them back. It is
// internal to Candor.
package provisioner
