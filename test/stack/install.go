package stack

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The versions that the stack runs. Kafka's is in kafka/pom.xml.
const (
	RabbitMQ42  = "4.2"
	RabbitMQ310 = "3.10"

	condaRabbitMQ  = "4.2.5"
	condaMongoDB   = "8.0.23"
	daprdVersion   = "1.18.12"
	daprdToolchain = "go1.27.3"
)

// InstallBrokers installs Kafka and the current RabbitMQ, and reports in one error all that it lacks to do so.
func InstallBrokers(ctx context.Context) error {
	_, kafkaErr := installKafka(ctx)
	_, rabbitErr := installRabbitMQ(ctx, "")
	return errors.Join(kafkaErr, rabbitErr)
}

// InstallAll installs every server that the tests use.
func InstallAll(ctx context.Context) error {
	brokersErr := InstallBrokers(ctx)
	_, oldRabbitErr := installRabbitMQ(ctx, RabbitMQ310)
	_, mongoErr := installMongoDB(ctx)
	if err := errors.Join(brokersErr, oldRabbitErr, mongoErr); err != nil {
		return err
	}
	_, err := InstallDaprd(ctx)
	return err
}

func installKafka(ctx context.Context) (string, error) {
	return ClassPath(ctx, "kafka", "test/stack/kafka/pom.xml")
}

// ClassPath installs the dependencies of a Maven project, given relative to Root, and returns their class path.
func ClassPath(ctx context.Context, name, pom string) (string, error) {
	const remedy = "install a JDK (17 or later) and Maven; on Debian: apt-get install default-jdk-headless maven"
	if !onPath("java") {
		return "", fmt.Errorf("%s needs java: %s", name, remedy)
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	pom = filepath.Join(root, pom)
	text, err := os.ReadFile(pom)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(text)
	dir, err := Cached(fmt.Sprintf("%s-%x", name, sum[:4]), func(dir string) error {
		if !onPath("mvn") {
			return errors.New("mvn is missing: " + remedy)
		}
		return Run(ctx, Command{Path: "mvn", Args: []string{"-q", "-B", "-f", pom, "dependency:copy-dependencies", "-DoutputDirectory=" + dir}})
	})
	return filepath.Join(dir, "*"), err
}

// InstallDaprd gives the path of daprd.
func InstallDaprd(ctx context.Context) (string, error) {
	if version, err := exec.CommandContext(ctx, "daprd", "--version").Output(); err == nil && strings.TrimSpace(string(version)) == daprdVersion {
		return exec.LookPath("daprd")
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	dir, err := Cached("daprd-"+daprdVersion, func(dir string) error {
		slog.Info("building daprd from source, which takes about 5 minutes, once")
		return Run(ctx, Command{
			Path: "go",
			Args: []string{"build", "-tags", "stablecomponents", "-o", filepath.Join(dir, "daprd"), "github.com/dapr/dapr/cmd/daprd"},
			Dir:  filepath.Join(root, "test", "stack", "daprd"),
			Env:  []string{"GOTOOLCHAIN=" + daprdToolchain},
		})
	})
	return filepath.Join(dir, "daprd"), err
}

// rabbitInstall locates a RabbitMQ and the Erlang that runs it.
type rabbitInstall struct {
	home   string // holds sbin and plugins
	erlang string // holds erl and epmd
}

func (r rabbitInstall) is(version string) bool {
	found, _ := filepath.Glob(filepath.Join(r.home, "plugins", "rabbit-"+version+".*"))
	return len(found) > 0
}

// installRabbitMQ takes an empty version to mean 4.2, or else what Debian has.
func installRabbitMQ(ctx context.Context, version string) (rabbitInstall, error) {
	switch version {
	case RabbitMQ310:
		if found, ok := rabbitOnPath(version); ok {
			return found, nil
		}
		found, err := installDebianRabbitMQ(ctx)
		if err == nil && !found.is(version) {
			err = errors.New("this system's rabbitmq-server package is not 3.10, as Debian 12's is: put a RabbitMQ 3.10 on PATH")
		}
		return found, err
	case "", RabbitMQ42:
		if found, ok := rabbitOnPath(RabbitMQ42); ok {
			return found, nil
		}
		found, err := installCondaRabbitMQ(ctx)
		if errors.Is(err, errNoMicromamba) && version == "" && onPath("apt-get") {
			slog.Warn("micromamba is missing, so RabbitMQ comes from apt; tests of newer broker features will fail on it")
			return installDebianRabbitMQ(ctx)
		}
		return found, err
	}
	return rabbitInstall{}, fmt.Errorf("no RabbitMQ %q: use %s or %s", version, RabbitMQ42, RabbitMQ310)
}

func rabbitOnPath(version string) (rabbitInstall, bool) {
	server, serverErr := exec.LookPath("rabbitmq-server")
	epmd, epmdErr := exec.LookPath("epmd")
	if serverErr != nil || epmdErr != nil {
		return rabbitInstall{}, false
	}
	// Debian puts a wrapper on PATH, which would switch to the rabbitmq user.
	for _, script := range []string{server, "/usr/lib/rabbitmq/bin/rabbitmq-server"} {
		script, err := filepath.EvalSymlinks(script)
		found := rabbitInstall{home: filepath.Dir(filepath.Dir(script)), erlang: filepath.Dir(epmd)}
		if err == nil && found.is(version) {
			return found, true
		}
	}
	return rabbitInstall{}, false
}

var errNoMicromamba = errors.New("install micromamba, or put RabbitMQ 4.2 and its Erlang on PATH")

func installCondaRabbitMQ(ctx context.Context) (rabbitInstall, error) {
	dir, err := Cached("rabbitmq-"+condaRabbitMQ, func(dir string) error {
		if !onPath("micromamba") {
			return errNoMicromamba
		}
		return Run(ctx, Command{Path: "micromamba", Args: []string{"create", "-q", "-y", "-p", dir, "-c", "conda-forge", "rabbitmq-server=" + condaRabbitMQ}})
	})
	return rabbitInstall{home: filepath.Join(dir, "lib", "rabbitmq"), erlang: filepath.Join(dir, "bin")}, err
}

// unpackDebian unpacks rather than installs, with package lists of its own: that needs no root and starts no service.
const unpackDebian = `
mkdir -p "$1/apt/partial" && cd "$1/apt"
apt="apt-get -qq -o Dir::State::Lists=$PWD -o Dir::Cache=$PWD -o APT::Sandbox::User=$(id -un)"
$apt update
$apt download rabbitmq-server erlang-base erlang-asn1 erlang-crypto erlang-eldap erlang-ftp erlang-inets erlang-mnesia \
  erlang-os-mon erlang-parsetools erlang-public-key erlang-runtime-tools erlang-snmp erlang-ssl erlang-syntax-tools \
  erlang-tftp erlang-tools erlang-xmerl
for package in *.deb; do dpkg -x "$package" ..; done
cd .. && rm -r apt
ln -s usr/lib/rabbitmq/lib/rabbitmq_server-* home
sed -i "s|/usr/lib/erlang|$PWD&|" usr/lib/erlang/bin/erl
`

func installDebianRabbitMQ(ctx context.Context) (rabbitInstall, error) {
	dir, err := Cached("rabbitmq-debian", func(dir string) error {
		if !onPath("apt-get") {
			return errors.New("apt-get is missing: put RabbitMQ 3.10 and its Erlang on PATH")
		}
		return Run(ctx, Command{Path: "sh", Args: []string{"-ec", unpackDebian, "unpack", dir}})
	})
	return rabbitInstall{home: filepath.Join(dir, "home"), erlang: filepath.Join(dir, "usr", "lib", "erlang", "bin")}, err
}
