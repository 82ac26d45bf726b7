package jobspec

import (
	_ "crypto/sha256" // for package reference to accept a digest
	"regexp"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"github.com/distribution/reference"

	"github.com/candor-batch/candor/internal/spec/runflags"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

func (c *checker) runnables(runnables []*batchpb.Runnable) {
	const list = specPath + ".runnables"
	if len(runnables) == 0 {
		c.Failf(list, "is required: at least one script, container or barrier")
	}
	named := map[string]int{}
	for i, r := range runnables {
		at := syntax.Index(list, i)
		switch {
		case r.GetScript() != nil:
			if strings.TrimSpace(r.GetScript().GetText()) == "" && r.GetScript().GetPath() == "" {
				c.Failf(at+".script", "needs a text or a path that is not empty")
			} else if line := pastedLine(r.GetScript().GetText()); line != "" {
				c.Failf(at+".script.text", "%s has a no-break space, which the shell takes for a part of the command's name; "+
					"replace those with plain spaces", syntax.Quote(line))
			}
		case r.GetContainer() != nil:
			c.container(at+".container", r.GetContainer(), r.GetBackground())
		case r.GetBarrier() == nil:
			c.Failf(at, "needs a script, a container or a barrier; in YAML, check for a stray - before it")
		}
		if earlier, taken := named[r.GetDisplayName()]; taken {
			c.Failf(at+".displayName", "%s is also the name of runnable %d; each must differ", syntax.Quote(r.GetDisplayName()), earlier)
		} else if r.GetDisplayName() != "" {
			named[r.GetDisplayName()] = i
		}
		c.environment(at+".environment", r.GetEnvironment())
	}
}

var (
	shellShebang  = regexp.MustCompile(`^#!.*\b(ba|da|k|z)?sh\b`)
	pastedCommand = regexp.MustCompile(`^[ \t]*[\w./-]*\x{a0}`)
)

// pastedLine finds a line of a shell script whose command is spoilt by a no-break
// space, as comes with text from a web page. Such a space may be meant as data,
// so the search ends at the first line that may begin data, such as a quote or a here-document.
func pastedLine(script string) string {
	isForShell := !strings.HasPrefix(script, "#!") || shellShebang.MatchString(script)
	if !isForShell || !strings.Contains(script, "\u00a0") {
		return ""
	}
	for line := range strings.SplitSeq(script, "\n") {
		switch {
		case pastedCommand.MatchString(line):
			return line
		case strings.Contains(line, "<<"), strings.HasSuffix(line, `\`), strings.HasSuffix(line, "("),
			strings.Count(line, `"`)%2 == 1, strings.Count(line, "'")%2 == 1:
			return ""
		}
	}
	return ""
}

var (
	imageForm = syntax.Form{Matches: func(image string) bool {
		if len(image) > 1024 {
			return false
		}
		_, err := reference.ParseAnyReference(image)
		return err == nil
	}, Words: "an image's name in lower case and with no scheme, such as debian:12 or registry.example/team/tool:1.0"}
)

func (c *checker) container(at string, container *batchpb.Runnable_Container, isBackground bool) {
	c.Required(at+".imageUri", container.GetImageUri(), imageForm)
	for i, bind := range container.GetVolumes() {
		bindAt := syntax.Index(at+".volumes", i)
		if source, _, _ := strings.Cut(bind, ":"); hasDotDot(source) {
			c.Failf(bindAt, "the source of %s holds ..; give the folder's own path", syntax.Quote(bind))
		} else if _, err := runflags.Volume(bind); err != nil {
			c.Failf(bindAt, "%v", err)
		}
	}
	c.containerOptions(at, container, isBackground)
	c.credential(at+".username", container.GetUsername())
	c.credential(at+".password", container.GetPassword())
}

func (c *checker) containerOptions(at string, container *batchpb.Runnable_Container, isBackground bool) {
	if container.GetOptions() == "" {
		return
	}
	flags, err := runflags.Parse(container.GetOptions())
	if err == nil {
		err = flags.CheckDetach(isBackground)
	}
	switch {
	case err != nil:
		c.Failf(at+".options", "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
	case !container.GetBlockExternalNetwork():
	case flags.Host.NetworkMode != "":
		c.Failf(at+".blockExternalNetwork", "cannot stand beside --network in options; keep one of the two")
	case len(flags.Host.PortBindings) > 0 || flags.Host.PublishAllPorts:
		c.Failf(at+".blockExternalNetwork", "cannot stand beside --publish in options; keep one of the two")
	}
}

// credential keeps a mistyped secret's name from going to a registry as a password.
func (c *checker) credential(at, value string) {
	if strings.HasPrefix(value, "projects/") && strings.Contains(value, "/secrets/") && !IsSecretName(value) {
		c.Failf(at, "must be plain text or %s", secretWords)
	}
}
