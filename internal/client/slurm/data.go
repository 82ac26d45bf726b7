package slurm

import (
	"cmp"
	"encoding/json"
	"os"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// dataOptions are --json and --yaml, whose output follows Slurm's schema v0.0.38.
type dataOptions struct{ json, yaml bool }

type object = map[string]any

func (d *dataOptions) addFlags(o *options) {
	o.BoolVar(&d.json, "json", false, "print JSON")
	o.BoolVar(&d.yaml, "yaml", false, "print YAML")
}

func (d *dataOptions) wanted() bool { return d.json || d.yaml }

func (d *dataOptions) write(s *session, key string, items []object) error {
	document := object{key: items, "errors": []any{}, "meta": object{
		"plugin": object{"type": "openapi/v0.0.38", "name": "Slurm OpenAPI v0.0.38"},
		"Slurm":  object{"release": slurmRelease, "version": object{"major": 22, "minor": 5, "micro": 8}},
	}}
	text, err := marshalJSON(document)
	if err != nil {
		return err
	}
	text = append(view.EscapeJSON(text), '\n')
	if d.yaml {
		yaml, err := view.YAML(text)
		if err != nil {
			return err
		}
		text = []byte(yaml)
	}
	_, _ = s.out.Write(text) // Flush reports the error
	return nil
}

func marshalJSON(document object) ([]byte, error) {
	if os.Getenv("SLURM_JSON") == "compact" {
		return json.Marshal(document)
	}
	return json.MarshalIndent(document, "", "  ")
}

func seconds(t time.Time) int64 { return max(0, t.Unix()) }

func nullIfZero(n int64) any {
	if n == 0 {
		return nil
	}
	return n
}

// fill gives the keys that have no meaning here their unset value.
func fill(o object, value any, keys string) {
	for key := range strings.FieldsSeq(keys) {
		o[key] = value
	}
}

func jobData(j *job) object {
	o := object{
		"account": j.accountName(), "accrue_time": seconds(j.eligible()), "array_job_id": 0, "array_task_id": nil, "array_task_string": "",
		"array_max_tasks": j.throttle(), "batch_flag": !j.Slurm.Allocation, "batch_host": j.batchHost(), "cluster": slurmspec.ClusterName, "command": j.Slurm.Command,
		"comment": j.Slurm.Comment, "cpus": j.cpus(), "cpus_per_task": j.cpusPerTask(), "current_working_directory": j.Slurm.WorkDir,
		"dependency": j.dependency(), "eligible_time": seconds(j.eligible()), "end_time": seconds(j.expectedEnd()), "excluded_nodes": j.ExcludeNodes,
		"exit_code": j.waitStatus(), "features": j.features(), "group_id": j.account().gid, "group_name": j.account().group, "job_id": j.rawID(),
		"job_state": j.state, "last_sched_evaluation": seconds(j.lastEvaluated()), "memory_per_cpu": nullIfZero(int64(j.Slurm.MemoryPerCPU)),
		"memory_per_node": nullIfZero(j.memory() - int64(j.Slurm.MemoryPerCPU)), "minimum_cpus_per_node": j.minCPUsOnANode(), "name": j.name(),
		"node_count": j.nodeCount(), "nodes": j.nodeList(), "partition": j.partitionList(), "priority": j.priority(), "requeue": !j.Slurm.NoRequeue, "restart_cnt": j.restarts(),
		"resv_name": j.Reservation, "standard_error": j.stderr(), "standard_input": j.stdin(), "standard_output": j.stdout(),
		"start_time": seconds(j.expectedStart()), "state_reason": j.reason, "submit_time": j.Created, "tasks": j.taskCount(),
		"time_limit": nullIfZero(int64((j.timeLimit() + time.Minute - 1) / time.Minute)), "tres_per_node": j.tresPerNode(), "tres_req_str": j.tresRequested(),
		"tres_alloc_str": "", "user_id": j.account().uid, "user_name": j.Owner,
		"deadline": seconds(j.Deadline), "nice": nullIfZero(int64(j.Nice)), "required_nodes": j.requestedNodes(), "shared": nil,
		"tasks_per_node": j.Slurm.TasksPerNode,
	}
	if j.Exclusive {
		o["shared"] = "none"
	}
	if j.folded {
		o["array_job_id"] = j.Number
		o["array_task_string"] = j.indexList()
	} else if j.isElement() {
		o["array_job_id"] = j.Number
		o["array_task_id"] = j.indexOf(j.firstTask())
	}
	if len(j.attempts) > 0 {
		o["tres_alloc_str"] = j.tres()
		o["job_resources"] = object{"nodes": j.nodeList(), "allocated_cpus": j.cpus(), "allocated_hosts": j.nodeCount()}
	}
	fill(o, "", `admin_comment batch_features burst_buffer burst_buffer_state cluster_features container cpus_per_tres federation_origin
		federation_siblings_active federation_siblings_viable het_job_id_set licenses mcs_label memory_per_tres prefer qos state_description
		system_comment tres_bind tres_freq tres_per_job tres_per_socket tres_per_task wckey`)
	fill(o, 0, `association_id delay_boot derived_exit_code het_job_id het_job_offset max_cpus max_nodes minimum_tmp_disk_per_node
		pre_sus_time preempt_time resize_time sockets_per_board suspend_time tasks_per_board time_minimum`)
	fill(o, nil, `billable_tres core_spec cores_per_socket cpu_frequency_governor cpu_frequency_maximum cpu_frequency_minimum profile
		sockets_per_node tasks_per_core tasks_per_socket thread_spec threads_per_core`)
	fill(o, false, "contiguous reboot")
	fill(o, []any{}, "flags gres_detail show_flags")
	return o
}

func nodeData(n *node) object {
	words := strings.Split(n.completeState(), "+")
	o := object{
		"name": n.Name, "hostname": n.Name, "address": n.Address, "architecture": n.Arch, "operating_system": n.Kernel, "boot_time": seconds(n.BootTime),
		"state": strings.ToLower(words[0]), "state_flags": words[1:], "reason": n.reason(), "reason_changed_at": seconds(n.reasonTime()),
		"reason_set_by_user": n.reasonUser(), "partitions": append([]string{}, n.partitions...), "features": n.features(), "active_features": n.features(),
		"cpus": n.cpus(), "sockets": n.cpus(), "alloc_cpus": n.allocated(), "idle_cpus": n.cpus() - n.allocated(), "real_memory": n.MemoryMiB,
		"alloc_memory": n.Used.MemoryMiB, "gres": n.gres(), "gres_used": n.gresUsed(), "tres": n.tres(), "tres_used": n.tresUsed(),
		"slurmd_version": cmp.Or(n.Version, notGiven),
	}
	fill(o, 1, "boards cores threads weight")
	fill(o, 0, "cpu_binding port temporary_disk")
	fill(o, "", "comment extra mcs_label")
	fill(o, nil, "cpu_load free_memory owner")
	return o
}
