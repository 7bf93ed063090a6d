# The least that nomadscope needs to run every check on Consul.
#
#   consul acl policy create -name nomadscope -rules @consul-read-only.hcl

node_prefix "" {
  policy = "read"
}

service_prefix "" {
  policy = "read"
}

# The servers' health, terms and lag.
operator = "read"

# An agent's own settings and log. The token goes to other agents than servers only with --ask-clients.
agent_prefix "" {
  policy = "read"
}
