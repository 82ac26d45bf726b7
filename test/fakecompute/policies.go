package fakecompute

import (
	"fmt"
	"path"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

func (s *Server) insertPolicy(c *call) (proto.Message, error) {
	policy := &computepb.ResourcePolicy{}
	if err := c.decode(policy); err != nil {
		return nil, err
	}
	if err := checkName("resource.name", policy.GetName()); err != nil {
		return nil, err
	}
	if policy.GroupPlacementPolicy == nil && policy.WorkloadPolicy == nil {
		return nil, invalid("resource", "", "fake-compute knows only placement and workload policies.")
	}
	resourcePath := path.Join(c.resource(), policy.GetName())
	if c.project.policies[resourcePath] != nil {
		return nil, alreadyExists(resourcePath)
	}
	policy.Kind = new("compute#resourcePolicy")
	policy.Id = s.newID()
	policy.CreationTimestamp = timestamp()
	policy.SelfLink = link(resourcePath)
	policy.Region = link(c.scope())
	policy.Status = new("READY")
	return s.change(c, "insert", resourcePath, nil, func() error {
		if c.project.policies[resourcePath] != nil {
			return alreadyExists(resourcePath)
		}
		c.project.policies[resourcePath] = policy
		return nil
	})
}

func (s *Server) getPolicy(c *call) (proto.Message, error) {
	return find(c.project.policies, c.resource())
}

func (s *Server) listPolicies(c *call) (proto.Message, error) {
	items, next, err := page(s, c, c.project.policies, itself)
	return &computepb.ResourcePolicyList{Kind: new("compute#resourcePolicyList"), Items: items, NextPageToken: next}, err
}

func (s *Server) deletePolicy(c *call) (proto.Message, error) {
	policy, err := find(c.project.policies, c.resource())
	if err != nil {
		return nil, err
	}
	for _, vm := range c.project.instances {
		if slices.Contains(vm.ResourcePolicies, policy.GetSelfLink()) {
			return nil, inUse("resource_policy", c.resource(), vm.path())
		}
	}
	return s.change(c, "delete", c.resource(), nil, func() error {
		delete(c.project.policies, c.resource())
		return nil
	})
}

func (vm *instance) completePolicies() error {
	for i, url := range vm.ResourcePolicies {
		resourcePath, err := vm.project.resolve(fmt.Sprintf("resource.resourcePolicies[%d]", i), url, "regions/"+regionOf(vm.zone), "resourcePolicies")
		if err != nil {
			return err
		}
		policy, err := find(vm.project.policies, resourcePath)
		if err != nil {
			return err
		}
		vm.ResourcePolicies[i] = policy.GetSelfLink()
		if policy.GroupPlacementPolicy.GetCollocation() == "COLLOCATED" {
			if m := vm.shape.machine; slices.Contains([]string{"e2", "n1", "n4", "t2a", "t2d"}, m.series()) {
				return badRequest("Machine type %s does not support a compact placement policy.", m.name)
			}
			vm.shape.placement = policy.GetName()
		}
	}
	return nil
}
