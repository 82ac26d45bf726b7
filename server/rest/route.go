package rest

import (
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

// Route declares everything about an operation that openapi.yaml does not. Operation, Rule
// and Handler are required. The zero value of each other field is its safe choice.
type Route struct {
	// Operation is the operationId in openapi.yaml, which gives the method, the path and the schemas.
	Operation string
	// RPC is the full name of the gRPC method that does the same, if there is one. That
	// method gets this route's rule, forwarding, load class and auditing.
	RPC string
	// Rule says who may call the route.
	Rule trust.Rule
	// ServedBy says whether a server that does not lead must forward the request.
	ServedBy Servers
	// Load says which limit on requests under way the route counts against.
	Load Load
	// Unaudited keeps the router from adding to the audit log. Otherwise it adds each call of
	// an admin's that succeeds, unless its method is GET or its rule is trust.Read.
	Unaudited bool
	// TrustsLocalNode says that the handler asks for no token on the local node's socket.
	// A server that forwards such a request vouches for it with the leader's token.
	TrustsLocalNode bool
	Handler         Handler
}

// Servers says which servers of a cluster can answer a route.
type Servers int

const (
	// Leader is for a route that needs the engine. Other servers forward it.
	Leader Servers = iota
	// AnyServer is for a route that needs only the database and the cluster file.
	AnyServer
)

// ErrForLeader is how the handler of an AnyServer route passes on a request that turns out to need the engine.
// It must have changed nothing, and may have read the body only with Request.Bytes.
var ErrForLeader = model.Unavailable.Errorf("this request needs the server that schedules; try again")

// Load is a route's class under overload.
type Load int

const (
	// Ordinary is for requests that are soon answered.
	Ordinary Load = iota
	// LongLived is for requests that last but cost little, such as long polls. Many more are let in.
	LongLived
	// Unlimited is for what must get through an overload: probes, and the connections of
	// nodes, whose number is bounded anyway.
	Unlimited
)

// Handler answers with a value that is sent as JSON, or with JSON, *LargeJSON, Text or Written.
type Handler func(*Request) (any, error)
