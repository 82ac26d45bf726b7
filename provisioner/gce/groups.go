package gce

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
)

func (b *backend) groupPrefix() string {
	return "candor-" + strings.ReplaceAll(b.installation, "-", "") + "-"
}

// ensureGroup makes the job's compact placement policy, if it is to have one.
func (b *backend) ensureGroup(ctx context.Context, d *planner) error {
	if d.plan.Group == "" {
		return nil
	}
	region := d.job.Name.Location
	begun, err := b.policies.Insert(ctx, &computepb.InsertResourcePolicyRequest{Project: b.project, Region: region, ResourcePolicyResource: &computepb.ResourcePolicy{
		Name: &d.plan.Group, GroupPlacementPolicy: &computepb.ResourcePolicyGroupPlacementPolicy{Collocation: new("COLLOCATED")},
	}})
	if hasStatus(err, http.StatusConflict) { // An earlier order has made it.
		return nil
	}
	if err != nil {
		return err
	}
	op, err := await(begun.Proto(), func(name string) (*computepb.Operation, error) {
		return b.regionOperations.Wait(ctx, &computepb.WaitRegionOperationRequest{Project: b.project, Region: region, Operation: name})
	})
	if err != nil {
		return err
	}
	return refusalIn(op)
}

func (b *backend) DeleteUnusedGroups(ctx context.Context, locations, keep []string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, region := range locations {
		policies, err := collect(ctx, b.policies.List(ctx, &computepb.ListResourcePoliciesRequest{Project: b.project, Region: region}).All())
		if err != nil && !isFinal(err) { // A server that may not list policies has made none.
			return err
		}
		for _, policy := range policies {
			if name := policy.GetName(); strings.HasPrefix(name, b.groupPrefix()) && !slices.Contains(keep, name) {
				_, err := b.policies.Delete(ctx, &computepb.DeleteResourcePolicyRequest{Project: b.project, Region: region, ResourcePolicy: name})
				if err != nil && !hasStatus(err, http.StatusNotFound) {
					return err
				}
			}
		}
	}
	return nil
}
