package connect

import (
	"encoding/json"
	"fmt"
	"strings"
)

// nodePreload leads Node's direct HTTPS connections to the intercepted hosts through the proxy.
const nodePreload = `const http = require("http");
const https = require("https");
const { hosts, proxy } = %s;
const connect = https.Agent.prototype.createConnection;
https.Agent.prototype.createConnection = function (options, done) {
  const isIntercepted = hosts.includes(options.host) && Number(options.port) === 443;
  if (!isIntercepted || options.socket || typeof done !== "function") return connect.apply(this, arguments);
  const tunnel = http.request({ ...proxy, method: "CONNECT", path: options.host + ":443", agent: new http.Agent() });
  tunnel.once("connect", (answer, socket) => done(null, connect.call(this, { ...options, socket })));
  tunnel.once("error", done);
  tunnel.end();
};
`

// configureNode covers the REST transport of Google's Node clients, which takes no notice of HTTPS_PROXY.
func (s *session) configureNode() error {
	address := s.general.address
	settings, _ := json.Marshal(map[string]any{"hosts": interceptedHosts, "proxy": map[string]any{"host": address.IP, "port": address.Port}}) // These always encode.
	path, err := s.write("preload.cjs", fmt.Appendf(nil, nodePreload, settings))
	if err != nil {
		return err
	}
	s.env.addOptions("NODE_OPTIONS", `--require "`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path)+`"`)
	return nil
}
