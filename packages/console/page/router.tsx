import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { hrefOf, type Query } from './api.js';

export function go(query: Query): void {
  history.pushState(null, '', hrefOf(query));
  dispatchEvent(new PopStateEvent('popstate'));
  scrollTo(0, 0);
}

export function useQuery(): URLSearchParams {
  const [search, setSearch] = useState(location.search);
  useEffect(() => addEventListener('popstate', () => setSearch(location.search)), []);
  return new URLSearchParams(search);
}

export function useTitle(title: string): void {
  useLayoutEffect(() => {
    document.title = `${title} · Tallygate`;
  }, [title]);
}

interface LinkProps {
  to: Query;
  class?: string;
  isCurrent?: boolean;
  children: ComponentChildren;
}

export function Link({ to, isCurrent, ...rest }: LinkProps): JSX.Element {
  function follow(event: MouseEvent): void {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(to);
  }
  return <a href={hrefOf(to)} onClick={follow} aria-current={isCurrent ? 'page' : undefined} {...rest} />;
}
