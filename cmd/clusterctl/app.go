package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/viper"
	"k8s.io/apimachinery/pkg/util/validation"

	"clusterctl/internal/operation"
	"clusterctl/internal/render"
	"clusterctl/internal/state"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/tasks"
)

// app is what all commands share: their settings, and where progress goes.
type app struct {
	settings *viper.Viper
	progress *render.Progress
}

func newApp() *app { return &app{settings: viper.New(), progress: render.NewProgress(os.Stderr)} }

// configure ranks a flag over the environment over the config file.
func (a *app) configure(cmd *cobra.Command, _ []string) error {
	v := a.settings
	v.SetEnvPrefix("clusterctl")
	v.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	v.AutomaticEnv()
	err := errors.Join(
		v.BindPFlags(cmd.Root().PersistentFlags()),
		v.BindEnv("name", "CLUSTERCTL_NAME", "KOPS_CLUSTER_NAME"),
		v.BindEnv("state", "CLUSTERCTL_STATE", "KOPS_STATE_STORE"),
	)
	if err != nil {
		return err
	}
	named := v.GetString("config")
	home, _ := os.UserHomeDir()
	v.SetConfigFile(cmp.Or(named, filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "clusterctl", "config.yaml")))
	v.SetConfigType("yaml")
	if err := v.ReadInConfig(); err != nil && (named != "" || !errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("%s: %w", v.ConfigFileUsed(), err)
	}
	for _, key := range v.AllKeys() {
		if cmd.Root().PersistentFlags().Lookup(key) == nil {
			return fmt.Errorf("%s: unknown setting %q; it takes name, state, lock-lease, retry-timeout and v", v.ConfigFileUsed(), key)
		}
	}
	if v.GetInt("v") > 0 {
		slog.SetLogLoggerLevel(slog.LevelDebug)
	}
	return nil
}

func (a *app) store(cmd *cobra.Command) (state.Store, error) {
	return state.Open(cmd.Context(), a.settings.GetString("state"))
}

// clusterName takes the name from the arguments, --name or a spec, which must agree, and only then from the environment.
func (a *app) clusterName(cmd *cobra.Command, args []string, inSpec string) (string, error) {
	flag, _ := cmd.Flags().GetString("name")
	// A script's unset variable must not fall back on the environment's cluster.
	if slices.Contains(args, "") || flag == "" && cmd.Flags().Changed("name") {
		return "", errors.New("the cluster's name is given, but empty; name it, or leave it out to use CLUSTERCTL_NAME")
	}
	given := slices.DeleteFunc(append([]string{flag, inSpec}, args...), func(name string) bool { return name == "" })
	if given = slices.Compact(given); len(given) > 1 {
		return "", fmt.Errorf("two clusters are named, %s and %s; name one", given[0], given[1])
	}
	name := cmp.Or(append(given, a.settings.GetString("name"))...)
	if name == "" {
		return "", errors.New("no cluster is named; pass its name, --name, or set CLUSTERCTL_NAME")
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("%q is not a cluster's name, which has only lower-case letters, digits, hyphens and dots", name)
	}
	return name, nil
}

// session opens the cluster that the arguments, the settings or a spec name. inSpec may be empty.
func (a *app) session(cmd *cobra.Command, args []string, inSpec string) (*operation.Session, error) {
	name, err := a.clusterName(cmd, args, inSpec)
	if err != nil {
		return nil, err
	}
	store, err := a.store(cmd)
	if err != nil {
		return nil, err
	}
	return operation.Open(cmd.Context(), operation.Options{
		State: state.ForCluster(store, name), Progress: a.progress,
		Command: strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" "),
		Lease:   a.settings.GetDuration("lock-lease"),
		Retry:   tasks.Retry{For: a.settings.GetDuration("retry-timeout")},
	})
}

// onCluster returns a command's RunE, for one whose only argument is the cluster.
func (a *app) onCluster(run func(*cobra.Command, *operation.Session) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := a.session(cmd, args, "")
		if err != nil {
			return err
		}
		return run(cmd, s)
	}
}

// specFlags are -f and what goes with it.
type specFlags struct {
	paths             []string
	ignoreUnsupported bool
	// onlyTranslate and stored are as in apis.LoadOptions.
	onlyTranslate bool
	stored        func(name string) (*apis.Cluster, error)
}

func (f *specFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil, "a spec in our format or kops': a file, a folder, or - for stdin; may be repeated")
	cmd.Flags().BoolVar(&f.ignoreUnsupported, "ignore-unsupported", false, "drop and list the fields that clusterctl lacks or does not know")
}

// load reads the spec and prints its notices, without validating it. store is nil for an offline command.
func (a *app) load(cmd *cobra.Command, f specFlags, store state.Store) (*apis.Document, error) {
	if len(f.paths) == 0 {
		return nil, fmt.Errorf("%s needs a spec: pass -f FILE", cmd.CommandPath())
	}
	sources, err := operation.ReadSources(f.paths, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	document, err := apis.Load(sources, apis.LoadOptions{
		IgnoreUnsupported: f.ignoreUnsupported,
		OnlyTranslate:     f.onlyTranslate,
		Stored:            f.stored,
		DefaultVersion:    func(c *apis.Cluster) (string, error) { return operation.DefaultVersion(cmd.Context(), store, c) },
	})
	if err != nil {
		return nil, err
	}
	for _, notice := range document.Notices {
		a.progress.Infof("%s", notice)
	}
	return document, nil
}

// desired opens the cluster, with the valid spec that -f names, or with its stored one if there is no -f.
func (a *app) desired(cmd *cobra.Command, args []string, f specFlags) (*operation.Session, operation.Desired, error) {
	if len(f.paths) == 0 {
		s, err := a.session(cmd, args, "")
		return s, operation.Desired{}, err
	}
	store, err := a.store(cmd)
	if err != nil {
		return nil, operation.Desired{}, err
	}
	document, err := a.load(cmd, f, store)
	if err == nil {
		err = document.Validate()
	}
	if err != nil {
		return nil, operation.Desired{}, err
	}
	operation.DefaultBundle(document.Cluster)
	s, err := a.session(cmd, args, document.Cluster.Metadata.Name)
	return s, operation.Desired{Cluster: document.Cluster, FromFile: true, Locate: document.Locate}, err
}

// listFormat is the -o of a command that prints a table.
type listFormat string

func (f *listFormat) add(cmd *cobra.Command) {
	*f = "table"
	cmd.Flags().VarP(f, "output", "o", "table, yaml or json")
}

func (f *listFormat) String() string { return string(*f) }
func (f *listFormat) Type() string   { return "format" }

func (f *listFormat) Set(value string) error {
	if !slices.Contains([]string{"table", "yaml", "json"}, value) {
		return errors.New("use table, yaml or json")
	}
	*f = listFormat(value)
	return nil
}

// printList prints items as data, or as a table with a row for each.
func printList[T any](a *app, cmd *cobra.Command, format listFormat, items []T, header []string, row func(T) []string) error {
	a.progress.Close()
	if format != "table" {
		return render.Data(cmd.OutOrStdout(), append([]T{}, items...), string(format))
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return render.Table(cmd.OutOrStdout(), header, rows)
}
