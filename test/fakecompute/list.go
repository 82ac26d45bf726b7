package fakecompute

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

const maxPageSize = 500

type resource interface {
	proto.Message
	GetId() uint64
	GetSelfLink() string
}

func link(parts ...string) *string { return new(linkBase + path.Join(parts...)) }

// find looks a resource up by its path.
func find[T any](resources map[string]T, path string) (T, error) {
	found, ok := resources[path]
	if !ok {
		return found, notFound(path)
	}
	return found, nil
}

func itself[T any](item T) T { return item }

// page returns one page of the resources in the call's scope that pass its filter. The
// token is the key of the page's last item, so that a deletion between pages skips nothing.
func page[T any, R resource](s *Server, c *call, resources map[string]T, wire func(T) R) ([]R, *string, error) {
	query := c.URL.Query()
	size, err := strconv.Atoi(cmp.Or(query.Get("maxResults"), "0"))
	if err != nil || size < 0 {
		return nil, nil, invalid("maxResults", query.Get("maxResults"), "Must be greater than or equal to 0")
	}
	size = min(cmp.Or(size, maxPageSize), cmp.Or(s.world.PageSize, maxPageSize), maxPageSize)
	after, err := base64.RawURLEncoding.DecodeString(query.Get("pageToken"))
	if err != nil {
		return nil, nil, invalid("pageToken", query.Get("pageToken"), "Supplied restart token is invalid.")
	}
	var none R
	passes, err := parseFilter(query.Get("filter"), none.ProtoReflect().Descriptor())
	if err != nil {
		return nil, nil, invalid("filter", query.Get("filter"), "Invalid list filter expression: %v.", err)
	}
	key := R.GetSelfLink
	switch order := query.Get("orderBy"); order {
	case "", "name":
	case "creationTimestamp desc":
		key = func(r R) string { return fmt.Sprintf("%020d", math.MaxUint64-r.GetId()) }
	default:
		return nil, nil, invalid("orderBy", order, "Sorting is supported by name or creationTimestamp desc only.")
	}

	var items []R
	scope := c.scope() + "/"
	for path, stored := range resources {
		item := wire(stored)
		inRange := strings.HasPrefix(path, scope) && key(item) > string(after)
		if inRange && passes(item.ProtoReflect()) {
			items = append(items, item)
		}
	}
	slices.SortFunc(items, func(a, b R) int { return cmp.Compare(key(a), key(b)) })
	if len(items) <= size {
		return items, nil, nil
	}
	return items[:size], new(base64.RawURLEncoding.EncodeToString([]byte(key(items[size-1])))), nil
}

// byScope groups a page for an aggregated list. As on Google, some scope in it
// holds a warning in place of items.
func byScope[R resource, L any](items []R, scoped func([]R, *computepb.Warning) L) map[string]L {
	groups := map[string][]R{}
	for _, item := range items {
		parts := strings.Split(strings.TrimPrefix(item.GetSelfLink(), linkBase), "/")
		scope := path.Join(parts[2:4]...)
		groups[scope] = append(groups[scope], item)
	}
	const empty = "zones/africa-south1-a"
	scopes := map[string]L{empty: scoped(nil, &computepb.Warning{
		Code: new("NO_RESULTS_ON_PAGE"), Message: new("There are no results for scope '" + empty + "' on this page."),
	})}
	for scope, group := range groups {
		scopes[scope] = scoped(group, nil)
	}
	return scopes
}
