// Package trust decides who may do what. It answers three questions: which rights a
// token gives its Caller, whether that Caller may use a route or act on a job, and
// whether a job uses only what its project is allowed. It does no I/O, and it is
// internal to Candor.
package trust
