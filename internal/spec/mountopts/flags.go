package mountopts

import "strings"

// Effect is what a flag of gcsfuse does. It decides who may give the flag, and where it applies.
type Effect int

const (
	// UsesNode is the effect of a flag that takes the node's files, ports or memory, and of any flag that is not known.
	UsesNode Effect = iota
	// Redirects is the effect of a flag that says where gcsfuse connects, with which credentials, or where it reports.
	Redirects
	// Tunes is the effect of a flag that makes a bucket act more like a folder, or makes it faster.
	Tunes
	// Shapes is the effect of a flag that changes the owners, modes or speed limits that the task meets.
	Shapes
	// ForGoogle is the effect of a flag that means something only to Google's service, or to the node's log.
	ForGoogle
)

// Flag is one of gcsfuse's own flags.
type Flag struct {
	Name  string // without dashes
	Value string // "" if none is given
}

// String spells the flag as one argument.
func (f Flag) String() string {
	if f.Value == "" {
		return "--" + f.Name
	}
	return "--" + f.Name + "=" + f.Value
}

// Effect says what the flag does.
func (f Flag) Effect() Effect {
	known := knownFlags[f.Name]
	if known.takesValue && f.Value == "" { // gcsfuse would take its next argument, such as the bucket's name, as the value.
		return Redirects
	}
	return known.effect
}

// IsHarmless reports whether the flag names no file, address or credential of the node.
func (f Flag) IsHarmless() bool { return f.Effect() != UsesNode && f.Effect() != Redirects }

type knownFlag struct {
	effect     Effect
	takesValue bool
}

// knownFlags is made from lists in which "=" follows each flag that takes a value.
var knownFlags = indexFlags(map[Effect]string{
	UsesNode: `cache-dir= temp-dir= prometheus-port=`,
	Redirects: `custom-endpoint= token-url= reuse-token-from-url key-file= config-file= log-file= wire-log= foreground
		enable-google-lib-auth experimental-local-socket-address=`,
	Tunes: `implicit-dirs rename-dir-limit= create-empty-file ignore-interrupts enable-streaming-writes sequential-read-size-mb=
		stat-cache-ttl= stat-cache-capacity= stat-cache-max-size-mb= type-cache-ttl= type-cache-max-size-mb=
		metadata-cache-ttl-secs= metadata-cache-negative-ttl-secs= kernel-list-cache-ttl-secs= enable-nonexistent-type-cache
		file-cache-max-size-mb= file-cache-cache-file-for-range-read file-cache-download-chunk-size-mb=
		file-cache-enable-parallel-downloads file-cache-max-parallel-downloads= file-cache-parallel-downloads-per-file=
		experimental-metadata-prefetch-on-mount= max-conns-per-host= max-idle-conns-per-host= http-client-timeout=
		max-retry-attempts= max-retry-sleep= retry-multiplier=`,
	Shapes: `uid= gid= file-mode= dir-mode= limit-bytes-per-sec= limit-ops-per-sec=`,
	ForGoogle: `billing-project= app-name= anonymous-access client-protocol= enable-hns enable-atomic-rename-object
		disable-autoconfig machine-type= log-severity= log-format= debug_fuse debug_fuse_errors debug_gcs debug_http debug_fs debug_mutex`,
})

func indexFlags(lists map[Effect]string) map[string]knownFlag {
	flags := map[string]knownFlag{}
	for effect, list := range lists {
		for entry := range strings.FieldsSeq(list) {
			name, takesValue := strings.CutSuffix(entry, "=")
			flags[name] = knownFlag{effect: effect, takesValue: takesValue}
		}
	}
	return flags
}

// flagName returns gcsfuse's own spelling of a name, in which fstab has underscores for the dashes.
func flagName(written string) (name string, isKnown bool) {
	dashed := strings.ReplaceAll(written, "_", "-")
	if _, isKnown := knownFlags[dashed]; isKnown || dashed == onlyDir {
		return dashed, true
	}
	_, isKnown = knownFlags[written]
	return written, isKnown
}
