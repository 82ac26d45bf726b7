package fakecompute

import (
	"cmp"
	"net/http"
	"path"
	"strings"
)

const responseLost = "RESPONSE_LOST"

type faultError struct {
	status    int
	reason    string
	message   string
	ofRequest bool // never seen inside an operation
	stockOut  bool // spares a VM that goes into a reservation
}

const (
	noResources = "The zone 'projects/{project}/zones/{zone}' does not have enough resources available to fulfill the request.  "
	tryAgain    = "Internal error. Please try again or contact Google Support."
)

var faultErrors = map[string]faultError{
	"ZONE_RESOURCE_POOL_EXHAUSTED":              {http.StatusServiceUnavailable, "insufficientCapacity", noResources + "Try a different zone, or try again later.", false, true},
	"ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS": {http.StatusServiceUnavailable, "insufficientCapacity", noResources + "'(resource type:compute)'.", false, true},
	"RESOURCE_POOL_EXHAUSTED":                   {http.StatusServiceUnavailable, "insufficientCapacity", "The global or regional resource pool is exhausted.", false, true},

	"QUOTA_EXCEEDED":     {http.StatusForbidden, "quotaExceeded", "Quota 'CPUS' exceeded.  Limit: 0.0 in region {region}.", false, false},
	"IP_SPACE_EXHAUSTED": {http.StatusBadRequest, "ipSpaceExhausted", "IP space of 'projects/{project}/regions/{region}/subnetworks/default' is exhausted.", false, false},
	"PERMISSIONS_ERROR":  {http.StatusForbidden, "forbidden", "Required 'compute.subnetworks.use' permission for 'projects/{project}/regions/{region}/subnetworks/default'", false, false},
	"CONDITION_NOT_MET":  {http.StatusPreconditionFailed, "conditionNotMet", "Constraint constraints/compute.vmExternalIpAccess violated for project {project}.", false, false},
	"RESOURCE_NOT_FOUND": {http.StatusNotFound, "notFound", "The resource '{resource}' was not found", false, false},
	"INTERNAL_ERROR":     {http.StatusServiceUnavailable, "backendError", tryAgain, false, false},

	"RATE_LIMIT_EXCEEDED": {http.StatusForbidden, "rateLimitExceeded", "Rate Limit Exceeded", true, false},
	"PERMISSION_DENIED":   {http.StatusForbidden, "forbidden", "Required '{permission}' permission for 'projects/{project}'", true, false},
	"SERVICE_DISABLED":    {http.StatusForbidden, "accessNotConfigured", "{api} API has not been used in project {project} before or it is disabled.", true, false},
	"BACKEND_ERROR":       {http.StatusServiceUnavailable, "backendError", tryAgain, true, false},
	responseLost:          {http.StatusServiceUnavailable, "backendError", tryAgain, true, false},
}

// injected is the error of that name, as this call would get it.
func (c *call) injected(code, resource string) *apiError {
	api, permission := "Compute Engine", "compute."+c.method
	if strings.HasPrefix(c.method, "quotaInfos.") {
		api, permission = "Cloud Quotas", "cloudquotas.quotas.get"
	}
	permission = strings.NewReplacer(".insert", ".create", ".bulkInsert", ".create", ".aggregatedList", ".list", ".wait", ".get").Replace(permission)
	kind := faultErrors[code]
	return &apiError{status: kind.status, reason: kind.reason, code: code, message: strings.NewReplacer(
		"{project}", c.project.id, "{zone}", c.zone, "{region}", c.region,
		"{api}", api, "{permission}", permission, "{resource}", cmp.Or(resource, c.resource()),
	).Replace(kind.message)}
}

type armedFault struct {
	Fault
	skipped, hits int
}

func (s *Server) arm(faults []Fault) {
	s.faults = nil
	for _, f := range faults {
		s.faults = append(s.faults, &armedFault{Fault: f})
	}
}

// strikes counts one match, and reports whether the fault acts on it.
func (f *armedFault) strikes() bool {
	if f.skipped < f.Skip {
		f.skipped++
		return false
	}
	f.hits++
	return f.Times == 0 || f.hits <= f.Times || f.Reboot != ""
}

func selects(selector, value string) bool { return selector == "" || selector == value }

func (f *armedFault) selectsCall(c *call) bool {
	return selects(f.Zone, c.zone) && matchesMethod(cmp.Or(f.Method, "*"), c.method)
}

func (f *armedFault) selectsVM(vm *instance) bool {
	image := path.Base(vm.image)
	return selects(f.Zone, vm.zone) && selects(f.MachineType, vm.shape.machine.name) &&
		selects(f.ProvisioningModel, vm.GetScheduling().GetProvisioningModel()) &&
		(selects(f.Image, image) || f.Image+imageVersion == image)
}

// requestFault is the HTTP error that a fault has for the call, if any.
func (s *Server) requestFault(c *call) *apiError {
	for _, f := range s.faults {
		if faultErrors[f.Error].ofRequest && f.selectsCall(c) && f.strikes() {
			s.strikes++
			return c.injected(f.Error, "")
		}
	}
	return nil
}

// operationFault is the error that a fault has for the call's work. vm is nil
// if the call is not about one.
func (s *Server) operationFault(c *call, vm *instance, immediate bool) error {
	creates := c.method == "instances.insert" || c.method == "instances.bulkInsert"
	for _, f := range s.faults {
		kind, isError := faultErrors[f.Error]
		switch {
		case !isError || kind.ofRequest || f.Immediate != immediate || !f.selectsCall(c):
		case f.Method == "" && !creates:
		case vm == nil && f.MachineType+f.Image+f.ProvisioningModel != "":
		case vm != nil && (!f.selectsVM(vm) || kind.stockOut && s.freeReservation(vm) != nil):
		case f.strikes():
			s.strikes++
			if f.Image != "" {
				return c.injected(f.Error, vm.image)
			}
			return c.injected(f.Error, "")
		}
	}
	return nil
}
