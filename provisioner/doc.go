// Package provisioner gets machines for jobs and gives them back.
//
// It is one reconciling loop. Each pass reads what the engine needs, compares that with the
// machines' rows and the latest survey of each cloud, commits its decisions, and only then
// acts on them. So a server that crashes at any step neither leaks a machine nor orders one
// twice. What differs between clouds is behind [Backend].
//
// A slot is room for one of a job's tasks on a machine. An order is one request for some
// machines. A survey is a snapshot of a cloud's machines, quotas and reservations.
package provisioner
