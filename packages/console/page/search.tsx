import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Matches } from '../src/desk/views.js';
import { useAnswer } from './answer.js';
import { call } from './api.js';
import { addressIn } from './format.js';
import { KeyName } from './parts.js';
import { go } from './router.js';

function find(text: string): Promise<Matches> {
  return call<Matches>({ api: 'search', text }).catch(() => ({
    found: [],
    readings: [{ key: text }],
    hasFailed: true,
  }));
}

export function Search(): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const [typed, setTyped] = useState('');
  const [chosen, setChosen] = useState(0);
  const [isFocused, setFocused] = useState(false);
  const text = typed.trim();
  const answer = useAnswer(text, () => find(text));
  const matches = answer && isFocused ? [...answer.found, ...answer.readings] : [];

  useEffect(() => {
    addEventListener('keydown', (event) => {
      if (event.key !== '/' || (event.target as Element).closest('input, dialog')) return;
      event.preventDefault();
      input.current?.focus();
    });
  }, []);

  function type(value: string): void {
    setTyped(value);
    setChosen(0);
  }

  function open(key: string | undefined): void {
    if (key === undefined) return;
    type('');
    input.current?.blur();
    go({ key });
  }

  async function onKey(event: KeyboardEvent): Promise<void> {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && matches.length > 0) {
      event.preventDefault();
      setChosen((chosen + step + matches.length) % matches.length);
    } else if (event.key === 'Escape') type('');
    else if (event.key === 'Enter' && text) {
      // A paste and Enter come before the list does.
      const { found, readings } = answer ?? (await find(text));
      open([...found, ...readings][chosen]?.key);
    }
  }

  return (
    <div class="search">
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <circle cx="7" cy="7" r="4.5" />
        <path d="m10.5 10.5 3.5 3.5" />
      </svg>
      <input
        ref={input}
        role="combobox"
        aria-label="Find a customer"
        aria-controls="matches"
        aria-expanded={matches.length > 0}
        aria-activedescendant={matches.length > 0 ? `match-${chosen}` : undefined}
        placeholder="Find a customer, address or item"
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        maxLength={4096}
        value={typed}
        onInput={(event) => type(event.currentTarget.value)}
        onKeyDown={onKey}
        onFocus={() => setFocused(true)}
        onBlur={() => setFocused(false)}
      />
      <kbd>/</kbd>
      <div id="matches" role="listbox" aria-label="Matches" hidden={matches.length === 0}>
        {matches.map(({ key, label }, index) => (
          <div
            key={key}
            id={`match-${index}`}
            role="option"
            tabIndex={-1}
            aria-selected={index === chosen}
            ref={(element) => void (index === chosen && element?.scrollIntoView({ block: 'nearest' }))}
            onMouseDown={(event) => {
              event.preventDefault();
              open(key);
            }}
          >
            <bdi>{label ?? (addressIn(key) ? 'Open the address' : 'Open the key')}</bdi>
            <KeyName name={key} />
          </div>
        ))}
        {answer?.hasFailed && <p class="faint">The app’s own search did not answer.</p>}
      </div>
    </div>
  );
}
