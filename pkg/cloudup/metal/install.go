package metal

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"clusterctl/internal/node"
	"clusterctl/internal/remote"
	"clusterctl/internal/shell"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/model"
	"clusterctl/pkg/tasks"
)

var (
	//go:embed scripts/claim.sh
	claimScript string
	//go:embed scripts/configure.sh
	configureScript string
	//go:embed scripts/reset.sh
	resetScript string
)

// The keys of node.Boot's Settings.
const (
	settingName = "name"
	// settingAddress is unset on a host that joins by script.
	settingAddress    = "address"
	settingOtherNames = "otherNames"
)

// notOurs is the exit status of an owned script on a host that is not the named one of this cluster.
const notOurs = 77

// owned keeps a script, and the keys that it may carry, from a machine that has been reinstalled or given to another cluster.
func (c *cloud) owned(name string, script remote.Script) remote.Script {
	script.Text = fmt.Sprintf("[ \"$(cat %s 2>/dev/null)\" = %s ] || { echo 'it is not part of this cluster' >&2; exit %d; }\n%s",
		ownerFile, shell.Quote(c.ownerOf(name).String()), notOurs, script.Text)
	return script
}

// bootScript returns what a cloud's machine would have as user data.
func bootScript(m model.Model, g *model.Group, ca string, settings map[string]string) string {
	m.Store, m.CABundle = "file://"+storeDir, tasks.Text(ca)
	options := model.BootOptions{Fetch: tasks.Text("join_hosts() { cat " + seedsFile + "; }"), Settings: map[string]tasks.Value{}}
	if g.Role == apis.RoleControlPlane {
		options.Fetch = tasks.Text(`fetch_agent() { cp "` + storeDir + `/$AGENT_KEY" "$1"; }`)
	}
	for name, value := range settings {
		options.Settings[name] = tasks.Text(value)
	}
	return m.UserData(g, options).String()
}

func seedLines(seeds []string) string { return strings.Join(seeds, "\n") + "\n" }

// install claims a host, enters it in the roster, and starts its agent. Each step may be repeated.
func (c *cloud) install(ctx context.Context, i *inspection, want hostSetup, restart bool) (id string, err error) {
	host := c.pool.Host(i.login)
	output, err := host.Output(ctx, remote.Script{Text: claimScript, Args: []string{c.ownerOf(i.Name).String(), resetScript}})
	words := strings.Fields(string(output))
	if err != nil || len(words) == 0 {
		return "", errors.Join(errors.New("claiming the host failed"), err)
	}
	secretHash := words[len(words)-1]
	_, err = c.changeRoster(ctx, func(r *roster) error {
		since := r.Hosts[i.Name].Since
		if r.Hosts[i.Name].SecretHash != secretHash {
			// The machine that had this name may yet come back.
			r.remove(i.Name, false)
			since = time.Now().UTC().Truncate(time.Second)
		}
		r.Hosts[i.Name] = member{Group: want.Group, Role: i.group.Role, Address: i.nodeAddress, OtherNames: want.OtherNames, SecretHash: secretHash, Since: since, Login: i.login}
		delete(r.Invitations, i.Name)
		r.Dismissed = slices.DeleteFunc(r.Dismissed, func(id string) bool { return id == machineID(i.Name, secretHash) })
		return nil
	})
	if err != nil {
		return "", err
	}
	settings := map[string]string{settingName: i.Name, settingAddress: want.NodeAddress, settingOtherNames: strings.Join(want.OtherNames, " ")}
	args := []string{bootScript(*c.model, c.model.Group(want.Group), want.CA.String(), settings), want.CA.String(), seedLines(want.Seeds), want.HostsFile, ""}
	if restart {
		args[len(args)-1] = "restart"
	}
	for at, arg := range args {
		args[at] = shell.Quote(arg)
	}
	// As input, since a large cluster's hosts file is too long for a command line.
	whole := "set -- " + strings.Join(args, " ") + "\n" + configureScript
	_, err = host.Output(ctx, c.owned(i.Name, remote.Script{Text: `eval "$(cat)"`, Stdin: strings.NewReader(whole)}))
	return machineID(i.Name, secretHash), err
}

// uninstall cleans a host and takes it out of the roster. One that cannot be reached is only taken out.
func (c *cloud) uninstall(ctx context.Context, name string) error {
	r, err := c.roster(ctx)
	if err != nil {
		return err
	}
	host := c.pool.Host(c.loginOf(r, name))
	wholeCluster := c.inspected == nil
	_, err = host.Output(ctx, c.owned(name, remote.Script{}))
	cleaned := err == nil
	switch {
	case err == nil:
		if r.Hosts[name].Role == apis.RoleControlPlane {
			if err := c.collectFrom(ctx, c.folderOn(r, name), wholeCluster); err != nil {
				return fmt.Errorf("saving its backups before it is cleaned: %w", err)
			}
		}
		if _, err := host.Output(ctx, c.owned(name, remote.Script{Text: resetScript})); err != nil {
			return fmt.Errorf("cleaning it: %w", err)
		}
	case remote.Exited(err, notOurs):
		c.Log.Warnf("host %s was left as it is, since the machine at its address is not part of this cluster", name)
	case ctx.Err() != nil || wholeCluster && !c.AbandonUnreachable:
		return err
	default:
		c.Log.Warnf("host %s was removed without being cleaned (%v); if it comes back, run sh %s on it", name, err, node.ResetScript)
	}
	_, err = c.changeRoster(ctx, func(r *roster) error { r.remove(name, cleaned); return nil })
	return err
}
