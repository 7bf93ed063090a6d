# Runs `nomadscope watch` and serves its metrics, so that the same rules can page.
#
#   nomad job run -var binary=/usr/local/bin/nomadscope -var nomad_address=http://nomad.example:4646 nomadscope.nomad.hcl
#
# With ACLs, add a template that sets NOMAD_TOKEN to a token with nomad-read-only.hcl. A watcher inside the cluster
# keeps running without a leader, but is not replaced then: alerts.yml also pages when it is gone.

variable "binary" {
  type = string
}

variable "nomad_address" {
  type = string
}

variable "driver" {
  type    = string
  default = "exec"
}

variable "datacenters" {
  type    = list(string)
  default = ["dc1"]
}

job "nomadscope" {
  datacenters = var.datacenters

  group "watch" {
    network {
      port "metrics" {}
    }

    service {
      name     = "nomadscope"
      provider = "nomad"
      port     = "metrics"
    }

    # Room for the recording and the one before it.
    ephemeral_disk {
      size   = 700
      sticky = true
    }

    task "watch" {
      driver = var.driver

      config {
        command = var.binary
        args = [
          "watch", "--read-only",
          "--listen", "${NOMAD_ADDR_metrics}",
          "--record", "${NOMAD_ALLOC_DIR}/data/nomadscope.rec",
          # Nomad sets both variables to the task's own, which would narrow the view to them.
          "--region", "*", "--namespace", "*",
        ]
      }

      env {
        NOMAD_ADDR = var.nomad_address
      }

      resources {
        cpu    = 200
        memory = 384
      }
    }
  }
}
