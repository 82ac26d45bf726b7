package provisioner

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// AgentPath is the route from which a machine downloads the agent, using its order's token.
const AgentPath = "/candor/v1/machines:agent"

const tokenPrefix = "machine."

// SetupReport is a machine's report of the set-up step that it has reached.
type SetupReport struct {
	Name   string `json:"name"`
	BootID string `json:"bootId"`
	Step   string `json:"step"`
	Error  string `json:"error"`
}

// Admit lets an agent join under one of the names in its token's order. The first agent to
// ask for a name keeps it. If the token is not a machine's, ok is false and the store is not asked.
func (r *Reconciler) Admit(ctx context.Context, token, name, agentID string) (m store.Machine, ok bool, err error) {
	request, ok := r.requestOf(token)
	if !ok || agentID == "" {
		return store.Machine{}, false, nil
	}
	return r.options.Store.ClaimMachine(ctx, request, name, agentID)
}

// Authenticate accepts only the token of an order whose machines are still wanted.
func (r *Reconciler) Authenticate(ctx context.Context, token string) error {
	request, ok := r.requestOf(token)
	if !ok {
		return errUnknownMachine
	}
	wanted, err := r.options.Store.HasMachines(ctx, request)
	if err != nil {
		return err
	}
	if !wanted {
		return errUnknownMachine
	}
	return nil
}

// Report records a step of a machine's set-up.
func (r *Reconciler) Report(ctx context.Context, token string, report SetupReport) error {
	request, ok := r.requestOf(token)
	if !ok {
		return errUnknownMachine
	}
	found, err := r.options.Store.ReportSetup(ctx, request, report.Name, report.BootID, report.Step, report.Error)
	if err != nil {
		return err
	}
	if !found {
		return errUnknownMachine
	}
	notify(r.reported)
	return nil
}

var errUnknownMachine = model.Unauthenticated.Errorf("the token is not that of a machine which Candor is waiting for")

// Token returns the token with which the machines of an order join. It is derived and not
// stored, so that an order is the same when it is sent again.
func (o Options) Token(request string) string {
	mac := hmac.New(sha256.New, o.Key)
	mac.Write([]byte(tokenPrefix + request))
	return tokenPrefix + request + "." + hex.EncodeToString(mac.Sum(nil))
}

// requestOf returns the id of the order that a token was made for, if its signature is right.
func (r *Reconciler) requestOf(token string) (request string, ok bool) {
	rest, ok := strings.CutPrefix(token, tokenPrefix)
	request, _, _ = strings.Cut(rest, ".")
	return request, ok && hmac.Equal([]byte(token), []byte(r.options.Token(request)))
}

// HashProgram returns the SHA-256 of AgentProgram.
func (o Options) HashProgram() (string, error) {
	file, err := os.Open(o.AgentProgram)
	if err != nil {
		return "", fmt.Errorf("read the agent's program: %w", err)
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
