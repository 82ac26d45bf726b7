package slurm

import (
	"fmt"
	"slices"
	"strings"
)

const sacctmgrOperands = ` show|list ENTITY [where] [NAME...] [KEY=VALUE,...] [withassoc] [format=FIELD[%WIDTH],...]

  ENTITY is user, account, association, cluster, qos or tres.
  KEY is name, user, account, defaultaccount, parent, cluster, partition or qos.`

// managerQuery is one run of sacctmgr.
type managerQuery struct {
	listing
	entity                                    *entity
	conditions                                []condition
	format                                    list
	withAssociations, withCoordinators        bool
	onlyDefaults, withoutLimits, drawsTheTree bool
}

// condition keeps the records in which a field has one of some values, in any letter case.
type condition struct {
	field  string
	values list
}

func sacctmgr(s *session, args []string) error {
	q := &managerQuery{}
	o := s.options()
	q.addFlags(o)
	o.BoolVarP(&q.withAssociations, "associations", "s", false, "as withassoc")
	o.BoolP("immediate", "i", false, "as without it")
	o.BoolP("quiet", "Q", false, "as without it")
	o.BoolP("readonly", "r", false, "as without it")
	o.BoolP("verbose", "v", false, "as without it")
	if err := o.parse(args); err != nil {
		return err
	}
	if o.NArg() == 0 {
		return s.fail("sacctmgr: give a command; there is no interactive mode")
	}
	word := o.Arg(0)
	if isChange(word) {
		return s.fail("sacctmgr: error: Candor's sacctmgr only reads, and has no command %s.\n"+
			"Add a user with `candor token create`, and set accounts and quotas in the cluster file with `candor apply`.", word)
	}
	if !abbreviates(word, "show", 3) && !abbreviates(word, "list", 3) {
		return s.fail("invalid keyword: %s", word)
	}
	if err := q.read(o.Args()[1:]); err != nil {
		return s.fail("%v", err)
	}
	columns, err := q.columns()
	if err != nil {
		return s.fail("%v", err)
	}
	all, err := q.entity.load(s, q)
	if err != nil {
		return err
	}
	q.write(s, columns, all)
	return nil
}

func isChange(word string) bool {
	changes := strings.Fields("add archive clear create delete dump load modify reconfigure remove rollup shutdown update")
	return slices.ContainsFunc(changes, func(change string) bool { return abbreviates(word, change, 3) })
}

// read takes the words after show.
func (q *managerQuery) read(words []string) error {
	if len(words) > 0 {
		q.entity = entityNamed(words[0])
	}
	if q.entity == nil {
		return fmt.Errorf("No valid entity in list command\nCandor lists %s", entityNames())
	}
	var names list
	for _, word := range words[1:] {
		key, value, isPair := strings.Cut(word, "=")
		values := splitList(strings.Trim(value, `"'`))
		switch {
		case !isPair && q.readSwitch(word):
		case !isPair:
			names = append(names, splitList(word)...)
		case abbreviates(key, "format", 1):
			q.format = append(q.format, values...)
		case abbreviates(key, "names", 1):
			names = append(names, values...)
		case conditionField(key) == "":
			return fmt.Errorf(" Unknown condition: %s", word)
		case len(values) > 0:
			q.conditions = append(q.conditions, condition{conditionField(key), values})
		}
	}
	if names != nil {
		q.conditions = append(q.conditions, condition{q.entity.nameField, names})
	}
	return nil
}

// readSwitch reports whether a word is one of those that stand alone. Any other is a name.
func (q *managerQuery) readSwitch(word string) bool {
	switch {
	case abbreviates(word, "withassociations", 5):
		q.withAssociations = true
	case abbreviates(word, "withcoordinators", 5):
		q.withCoordinators = true
	case abbreviates(word, "onlydefaults", 5):
		q.onlyDefaults = true
	case abbreviates(word, "wolimits", 3):
		q.withoutLimits = true
	case abbreviates(word, "tree", 4):
		q.drawsTheTree = true
	default:
		changesNothing := strings.Fields("where withdeleted withrawqoslevel withfed wopinfo woplimits")
		return slices.ContainsFunc(changesNothing, func(known string) bool { return abbreviates(word, known, 5) })
	}
	return true
}

// conditionField is the field that a condition's key names, or "".
func conditionField(key string) string {
	for _, pair := range [][2]string{
		{"accounts", "Account"}, {"acct", "Account"}, {"adminlevel", "AdminLevel"}, {"clusters", "Cluster"},
		{"defaultaccount", "DefaultAccount"}, {"descriptions", "Description"}, {"organizations", "Organization"},
		{"partitions", "Partition"}, {"parents", "ParentName"}, {"qoslevel", "QOS"}, {"types", "Type"}, {"users", "User"},
	} {
		if abbreviates(key, pair[0], 1) {
			return pair[1]
		}
	}
	return ""
}

// keeps reports whether a record meets all of the conditions.
func (q *managerQuery) keeps(r record) bool {
	if q.onlyDefaults && (r["User"] == "" || r["Account"] != r["DefaultAccount"]) {
		return false
	}
	return !slices.ContainsFunc(q.conditions, func(c condition) bool {
		return !slices.ContainsFunc(c.values, func(value string) bool { return strings.EqualFold(value, r[c.field]) })
	})
}

// choose leaves the records that meet the conditions. Without withassoc, all associations of a user or an account become one record.
func (q *managerQuery) choose(all []record) []record {
	all = slices.DeleteFunc(all, func(r record) bool { return !q.keeps(r) })
	if q.entity.ownFields == "" {
		return all
	}
	name := q.entity.nameField
	all = slices.DeleteFunc(all, func(r record) bool { return r[name] == "" })
	slices.SortStableFunc(all, func(a, b record) int { return strings.Compare(a[name], b[name]) })
	if q.withAssociations {
		return all
	}
	all = slices.CompactFunc(all, func(a, b record) bool { return a[name] == b[name] })
	return mapped(all, func(r record) record { return r.only(q.entity.ownFields) })
}

func (q *managerQuery) write(s *session, columns []managerField, all []record) {
	q.writeHeader(s, mapped(columns, func(f managerField) cell { return cell{f.header, f.width} }))
	for _, r := range q.choose(all) {
		q.writeRow(s, mapped(columns, func(f managerField) cell { return cell{q.value(r, f), f.width} }))
	}
}

func (q *managerQuery) value(r record, f managerField) string {
	if f.name == "Account" && q.drawsTheTree {
		return r[indentation] + r[f.name]
	}
	return r[f.name]
}
