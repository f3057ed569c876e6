package connect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/config"
)

const (
	workerText = `bootstrap.servers=a:9092
group.id=shop.prod
offset.storage.topic=offsets
config.providers=env, file, dir
config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider
config.providers.dir.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider
`
	loginText = `security.protocol=SASL_SSL
sasl.mechanism=PLAIN
sasl.jaas.config=M required username="worker" \
  password="hunter2";
`
)

func fileOf(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func workerOf(t *testing.T, more string) *WorkerFile {
	t.Helper()
	f, err := ReadWorker(fileOf(t, "worker.properties", workerText+more))
	require.NoError(t, err)
	return f
}

func TestAWorkerFileBecomesComponents(t *testing.T) {
	f := workerOf(t, loginText+"listeners=HTTP://:8083\nproducer.compression.type=lz4\ntopic.creation.enable=FALSE\nconsumer.auto.offset.reset=latest\n"+
		`consumer.sasl.jaas.config=M required username="reader" password="x";`)
	resources, err := f.Resources(f.AppID)
	require.NoError(t, err)
	metadata := func(name string) map[string]string {
		values, err := resources.Component(name).Metadata(t.Context(), nil)
		require.NoError(t, err)
		return values
	}
	assert.Subset(t, metadata(f.PubSub), map[string]string{"brokers": "a:9092", "saslUsername": "worker", "saslPassword": "hunter2", "compression": "lz4"})
	assert.Subset(t, metadata(f.State), map[string]string{"saslUsername": "worker", "topic": "offsets.sluice", "keyPrefix": f.AppID, "replicationFactor": "3"})
	assert.Subset(t, metadata(f.Consumer), map[string]string{"saslUsername": "reader"})
	assert.NotContains(t, f.AppID, ".")
	assert.NotEqual(t, f.AppID, appID("shop_prod"))
	address, err := f.Listener()
	require.NoError(t, err)
	assert.Equal(t, ":8083", address)
	translation, err := f.Translate(sink, false)
	require.NoError(t, err)
	pipeline, err := translation.Check(t.Context(), f.AppID, resources, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"kafka-consumer", "next"}, []string{pipeline.Source.Kafka.Component, pipeline.Source.Kafka.Start.Kind})
	requireSetting(t, &f.Worker, source, "sink.pubsub.createTopic", "false")
	requireSetting(t, worker, with(source, "value.converter=JsonConverter;value.converter.schemas.enable=false"), "sink.pubsub.valueFormat", "{type: connect-json, envelope: false}")
}

func TestAWorkerKeyThatCannotBeHonouredIsNamed(t *testing.T) {
	for _, line := range []string{
		"group.id=", "bootstrap.servers=a", "sasl.mechanism=GSSAPI", "producer.sasl.mechanism=GSSAPI", "ssl.cipher.suites=A", "ssl.truststore.location=/no/such",
		"config.providers.env.class=Vault", "config.providers.env.param.allowlist.pattern=(", "rest.extension.classes=A", "admin.bootstrap.servers=b:1",
		"value.converter=Other", "offset.storage.replication.factor=0", "producer.compression.type=x", "consumer.auto.offset.reset=none",
		"producer.partitioner.ignore.keys=true", "ssl.key.password=${env:SLUICE_TEST_UNSET}", "listeners=https://:8443", "listeners=http://a:1,http://b:1",
	} {
		f, err := ReadWorker(fileOf(t, "worker.properties", workerText+loginText+line))
		if err == nil {
			_, err = f.Listener()
		}
		key, _, _ := strings.Cut(line, "=")
		require.ErrorContains(t, err, " "+key+": ")
		assert.NotContains(t, err.Error(), "hunter2")
		assert.NotContains(t, err.Error(), "\n")
	}
}

func TestOnlyTheWorkersOwnReferencesReadAnythingOverREST(t *testing.T) {
	t.Setenv("REGISTRY", "http://registry:8081")
	t.Setenv("RABBIT_HOST", "mq")
	f := workerOf(t, "value.converter=AvroConverter\nvalue.converter.schema.registry.url=${env:REGISTRY}\nconfig.providers.env.param.allowlist.pattern=RABBIT_.*")
	requireSetting(t, &f.Worker, with(source, "rabbitmq.host=${env:RABBIT_HOST}"), "sink.pubsub.valueFormat.registry.url", "http://registry:8081")
	for _, reference := range []string{"${env:REGISTRY}", "${file:" + f.path + ":group.id}"} {
		translation, err := f.Translate(with(source, "rabbitmq.host="+reference), false)
		require.NoError(t, err)
		assert.ErrorContains(t, translation.Err(), "may not read")
	}
}

func TestEveryFormOfAConnectorFile(t *testing.T) {
	for name, text := range map[string]string{
		"a.json":       "\ufeff" + `{"name":"n","config":{"connector.class":"C","tasks.max":2}}`,
		"saved.JSON":   `{"name":"n","config":{"name":"n","connector.class":"C","tasks.max":"2"},"tasks":[{"task":0}],"type":"sink"}`,
		"flat":         `{"name":"n","connector.class":"C","tasks.max":2}`,
		"a.properties": "# a comment\r\nname = n\r\nconnector.class:C\r\ntasks.max=\\\r\n  2",
	} {
		path := fileOf(t, name, text)
		all, err := ReadConnectors([]string{path})
		require.NoError(t, err, name)
		assert.Equal(t, []Connector{{path, Config{"name": "n", "connector.class": "C", "tasks.max": "2"}, Running}}, all)
		_, err = ReadConnectors([]string{path, path})
		assert.ErrorContains(t, err, "has this name too")
	}
	for text, want := range map[string]string{
		`[]`: "not a JSON object", `{"name":"n"}`: "neither", `{"name":null,"config":{}}`: "no name", `{"name":"n","config":{"name":"m"}}`: "differ",
		"{\n\"name\" hunter2}": "line 2", `{"name":"n","config":{},"initial_state":"off"}`: "initial_state", `{"name":"n","config":{},"initialState":"PAUSED"}`: "initialState",
	} {
		_, err := ReadConnectors([]string{fileOf(t, "a.json", text)})
		assert.ErrorContains(t, err, want)
	}
}

func TestPropertiesInEitherEncoding(t *testing.T) {
	for _, text := range []string{"user=jörg", "user=j\xf6rg", `user=j\u00f6rg`} {
		read, err := ReadProperties(fileOf(t, "a.properties", text))
		require.NoError(t, err)
		assert.Equal(t, Config{"user": "jörg"}, read)
	}
}

func FuzzConnectorFile(f *testing.F) {
	f.Add(`{"name":"n","config":{"a":1}}`)
	f.Add("name=n\\\n m")
	f.Fuzz(func(t *testing.T, text string) {
		if all, err := ReadConnectors([]string{fileOf(t, "connector", text)}); err == nil {
			require.NotEmpty(t, all[0].Name())
		}
	})
}

func TestAnImportKeepsReferencesAndWritesNoSecret(t *testing.T) {
	t.Setenv("DB_HOST", "mongo")
	t.Setenv("KAFKA_PASSWORD", "hunter2")
	imported := func(i *Import, given Config) (text string) {
		documents, err := i.Documents(t.Context(), []Connector{{"file", with(given, "name=a b"), Running}})
		require.NoError(t, err)
		for _, d := range documents {
			text += d.Text
		}
		_, err = config.Parse("", text, "sluice", nil)
		require.NoError(t, err)
		return text + strings.Join(i.Notes, "\n")
	}
	literal, withLogin := with(source, "rabbitmq.password=hunter2"), with(sink, "db.host=${env:DB_HOST}")
	withLogin["db.authentication"] = "me;${env:UNSET};admin"
	for _, c := range []struct {
		worker string
		given  Config
		want   []string
	}{
		{loginText, literal, []string{"password: {envRef: SLUICE_A_B_PASSWORD}", "envRef: SLUICE_KAFKA_SASLPASSWORD", "set the variable SLUICE_A_B_PASSWORD to the password in rabbitmq.password"}},
		{strings.Replace(loginText, "hunter2", "${env:KAFKA_PASSWORD}", 1), withLogin, []string{"envRef: KAFKA_PASSWORD", "password: {envRef: UNSET}", "mongodb://mongo:27017"}},
		{"", with(source, "rabbitmq.port=${env:PORT};rabbitmq.username=${dir:/run/mq:user};rabbitmq.password=${file:/run/all:mq}"),
			[]string{"port: {envRef: PORT}", "username: {fileRef: /run/mq/user}", "to the value of ${file:/run/all:mq}"}},
		{"value.converter=AvroConverter\nvalue.converter.schema.registry.url=http://r\nvalue.converter.basic.auth.user.info=me:hunter2",
			with(source, "rabbitmq.password=x${env:KAFKA_PASSWORD}"), []string{"{envRef: SLUICE_A_B_PASSWORD}", "{envRef: SLUICE_A_B_PASSWORD_2}"}},
	} {
		text := imported(&Import{Worker: workerOf(t, c.worker)}, c.given)
		for _, want := range c.want {
			assert.Contains(t, text, want)
		}
		assert.NotContains(t, text, "hunter2")
	}
	assert.Contains(t, imported(&Import{Worker: workerOf(t, ""), KeepSecrets: true}, literal), "password: hunter2")
}
