// Command fake-compute stands in for Compute Engine and Cloud Quotas, for tests
// and trials. docs/fake-compute.md is its manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/test/fakecompute"
)

func main() {
	var listen, worldFile string
	var noBoot bool
	command := &cobra.Command{
		Use:   "fake-compute",
		Short: "A stand-in for the REST APIs of Compute Engine and Cloud Quotas",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			command.SilenceUsage = true
			return serve(command.Context(), listen, worldFile, fakecompute.Options{Boot: !noBoot})
		},
	}
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:8090", "loopback `address` to serve on; port 0 picks one")
	command.Flags().StringVar(&worldFile, "world", "", "YAML `file` of quotas, reservations, instances and faults")
	command.Flags().BoolVar(&noBoot, "no-boot", false, "keep VMs as records and run nothing, which needs no root")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(2)
	}
}

func serve(ctx context.Context, listen, worldFile string, options fakecompute.Options) error {
	address, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if !address.IP.IsLoopback() {
		return fmt.Errorf("--listen %s is not on loopback: fake-compute asks for no credentials, and runs the scripts it is sent as root", listen)
	}
	world, err := readWorld(worldFile)
	if err != nil {
		return err
	}
	cloud, err := fakecompute.New(world, options)
	if errors.Is(err, fakecompute.ErrCannotBoot) {
		return fmt.Errorf("%w; with --no-boot they are only records", err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", worldFile, err)
	}
	defer cloud.Close()

	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("fake-compute is listening on http://%s\n", listener.Addr())
	// A web page must not be able to start a VM.
	server := &http.Server{Handler: http.NewCrossOriginProtection().Handler(cloud), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func readWorld(path string) (fakecompute.World, error) {
	if path == "" {
		return fakecompute.World{}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return fakecompute.World{}, err
	}
	defer file.Close()
	world, err := fakecompute.ReadWorld(file)
	if err != nil {
		return world, fmt.Errorf("%s: %w", path, err)
	}
	return world, nil
}
