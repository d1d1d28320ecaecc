package idmint

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const config = `
node: 39
scope: host
generators:
  snowflake: {type: snowflake}
  sharded:   {type: snowflake, layout: "time:41,node:6,sequence:12,@shard:4", prefetch: 1s}
  exact:     {type: sequence}
  buffered:  {type: sequence, prefetch: 1h}
  unlent:    {type: sequence, lend: off}
  numbered:  {type: serial, format: "{n}"}
  ordered:   {type: uuid7}
`

// A daemon is a real idmintd in a scratch folder. $IDMINT_BIN names the folder of its programs.
type daemon struct {
	*testing.T
	folder  string
	process *exec.Cmd
}

func newDaemon(t *testing.T, config string) *daemon {
	folder, err := os.MkdirTemp("", "idmint-") // The path of t.TempDir may be too long for a socket.
	must(t, err)
	d := &daemon{T: t, folder: folder}
	t.Cleanup(func() {
		d.kill()
		os.RemoveAll(folder)
	})
	must(t, os.WriteFile(d.path("config"), []byte(config), 0o600))
	return d
}

func startDaemon(t *testing.T) *daemon {
	d := newDaemon(t, config)
	d.succeed(d.idmintd("--init"))
	return d.start()
}

func (d *daemon) path(name string) string { return filepath.Join(d.folder, name) }

func (d *daemon) command(program string, arguments ...string) *exec.Cmd {
	folder := os.Getenv("IDMINT_BIN")
	if folder == "" {
		folder = "../../build/bin"
	}
	return exec.Command(filepath.Join(folder, program), append(arguments, "--socket", d.path("s"))...)
}

func (d *daemon) idmintd(flags ...string) *exec.Cmd {
	return d.command("idmintd", append(flags, "--config", d.path("config"), "--state-dir", d.path("state"))...)
}

func (d *daemon) succeed(command *exec.Cmd) {
	if output, err := command.CombinedOutput(); err != nil {
		d.Fatalf("%v: %v: %s", command, err, output)
	}
}

func (d *daemon) start(flags ...string) *daemon {
	d.process = d.idmintd(flags...)
	must(d.T, d.process.Start())
	waitFor(d.T, "the daemon to start", func() bool {
		socket, err := net.Dial("unix", d.path("s"))
		return err == nil && socket.Close() == nil
	})
	return d
}

func (d *daemon) reload() { d.succeed(d.command("idmint", "reload", "--timeout", "60s")) }

func (d *daemon) pause() {
	must(d.T, d.process.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(d.process.Process.Pid, nil, syscall.WUNTRACED, nil)
	must(d.T, err)
}

func (d *daemon) resume() { must(d.T, d.process.Process.Signal(syscall.SIGCONT)) }

func (d *daemon) kill() {
	if d.process != nil && d.process.Process != nil {
		must(d.T, d.process.Process.Kill())
		_ = d.process.Wait() // It reports the signal.
		d.process = nil
	}
}

func (d *daemon) open(name string, options ...Option) *Generator {
	g, err := Open(name, append([]Option{WithSocket(d.path("s")), WithTimeout(time.Minute)}, options...)...)
	must(d.T, err)
	d.Cleanup(func() { g.Close() })
	return g
}

// waitFor has a limit only to end a test that has failed.
func waitFor(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

// mappedLoans counts the loans in this process's memory, each of which is two files.
func mappedLoans(t *testing.T) int {
	maps, err := os.ReadFile("/proc/self/maps")
	must(t, err)
	return strings.Count(string(maps), "memfd:idmint") / 2
}

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return len(entries)
}
