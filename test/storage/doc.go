// Package storage runs Google's storage clients, unchanged, against a Candor server, and compares
// that server's answers with those of fake-gcs-server. Its tests are tagged real.
package storage
