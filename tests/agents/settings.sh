# shellcheck shell=bash
# Source this inside the sandbox. It points every agent at the scripted model, and defines `serve`.
if [ "$HOME" != /home/user ] || [ "$(echo /proc/sys/net/ipv4/conf/*/ | wc -w)" != 3 ]; then
    echo "Run this through tests/agents/sandbox." >&2
    exit 2
fi
url=http://127.0.0.1:8099
mkdir -p ~/.codex ~/.config/opencode ~/.gemini ~/.pi/agent ~/.qwen

# With this token Claude Code takes itself for a subscriber's, and reports its quota.
export ANTHROPIC_BASE_URL=$url CLAUDE_CODE_OAUTH_TOKEN=scripted CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1

export SCRIPTED_KEY=scripted
cat > ~/.codex/config.toml <<END
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
model_providers.scripted = { name = "scripted", base_url = "$url/v1", env_key = "SCRIPTED_KEY", wire_api = "responses" }
END

export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1
export OPENCODE_DISABLE_DEFAULT_PLUGINS=1 npm_config_offline=true
cat > ~/.config/opencode/opencode.json <<END
{ "model": "anthropic/claude-sonnet-4-5", "share": "disabled",
  "provider": { "anthropic": { "options": { "baseURL": "$url/v1", "apiKey": "scripted" } } } }
END

export GOOGLE_GEMINI_BASE_URL=$url GEMINI_API_KEY=scripted
cat > ~/.gemini/settings.json <<END
{ "security": { "auth": { "selectedType": "gemini-api-key" } },
  "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
  "privacy": { "usageStatisticsEnabled": false } }
END

export PI_OFFLINE=1
echo '{ "defaultProvider": "scripted", "defaultModel": "script" }' > ~/.pi/agent/settings.json
cat > ~/.pi/agent/models.json <<END
{ "providers": { "scripted": { "baseUrl": "$url", "api": "anthropic-messages", "apiKey": "scripted",
  "models": [{ "id": "script", "cost": { "input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75 } }] } } }
END

cat > ~/.qwen/settings.json <<END
{ "security": { "auth": { "selectedType": "anthropic" } }, "model": { "name": "script" },
  "modelProviders": { "anthropic": [{ "id": "script", "baseUrl": "$url", "envKey": "SCRIPTED_KEY" }] },
  "general": { "enableAutoUpdate": false }, "privacy": { "usageStatisticsEnabled": false },
  "ui": { "enableFollowupSuggestions": false }, "memory": { "enableManagedAutoMemory": false } }
END

git config --global user.name User
git config --global user.email user@example.invalid

# Starts the model with the script that is on standard input. It ends with the sandbox, and writes in ~/model.
serve() {
    cat > ~/script.json
    python3 -B /opt/rig/model.py ~/script.json ~/model &
    until (: > /dev/tcp/127.0.0.1/8099) 2> /dev/null; do
        kill -0 $! || return
        sleep 0.05
    done
}
