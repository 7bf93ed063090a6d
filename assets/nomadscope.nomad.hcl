# Runs `nomadscope watch` in the cluster. It records, so that a console that is opened after an incident began still
# knows its history, and it serves metrics, so that the same rules can page.
#
#   nomad job run -var binary=/usr/local/bin/nomadscope -var nomad_address=http://nomad.example:4646 nomadscope.nomad.hcl
#
# To run it in Docker, give -var image=NAME in place of the binary.
#
# With ACLs, first give the job's workload identity its policy:
#
#   nomad acl policy apply -namespace default -job nomadscope nomadscope nomad-read-only.hcl
#
# An identity is good only in its own region, so run the job in each. Before Nomad 1.5, replace the identity block with
# a template that sets NOMAD_TOKEN. A watcher inside the cluster keeps running without a leader, but is not replaced
# then: alerts.yml also pages when it is gone.

variable "binary" {
  type    = string
  default = "/usr/bin/nomadscope"
}

variable "image" {
  type    = string
  default = ""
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

locals {
  in_docker = var.image != ""
  arguments = [
    "watch", "--read-only",
    "--listen", "$${NOMAD_ADDR_metrics}",
    "--record", "$${NOMAD_ALLOC_DIR}/data/nomadscope.rec",
    # Nomad sets both variables to the task's own, which would narrow the view to them.
    "--region", "*", "--namespace", "*",
  ]
}

job "nomadscope" {
  datacenters = var.datacenters

  # This is how a console finds the recording.
  meta {
    nomadscope_recording = "alloc/data/nomadscope.rec"
  }

  group "watch" {
    network {
      port "metrics" {}
    }

    service {
      name     = "nomadscope"
      provider = "nomad"
      port     = "metrics"
    }

    # Room for the recording and the one before it. Both go along to an allocation that replaces this one.
    ephemeral_disk {
      size    = 700
      sticky  = true
      migrate = true
    }

    task "watch" {
      driver = local.in_docker ? "docker" : var.driver

      dynamic "config" {
        for_each = local.in_docker ? [] : [var.binary]
        content {
          command = var.binary
          args    = local.arguments
        }
      }

      dynamic "config" {
        for_each = local.in_docker ? [var.image] : []
        content {
          image        = var.image
          network_mode = "host"
          args         = local.arguments
        }
      }

      identity {
        env = true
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
